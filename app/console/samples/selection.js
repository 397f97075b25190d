// The samples that are selected, and the bar with what can be done to them.

import { button, div, fill, html } from "../ui/dom.js";
import { whole } from "../ui/format.js";

export class Selection {
  bar = html("div", {
    class: "selection",
    role: "toolbar",
    "aria-label": "Selected samples",
    hidden: true,
  });
  #samples = new Map();
  #edits;

  /** edits: null where the samples cannot be changed. */
  constructor(edits) {
    this.#edits = edits;
  }

  checkbox(sample) {
    const onchange = ({ target }) => this.set([sample], target.checked);
    const attributes = {
      type: "checkbox",
      onchange,
      value: sample.id,
      checked: this.#samples.has(sample.id),
    };
    return this.#edits && html("input", { ...attributes, "aria-label": `Select ${sample.source}` });
  }

  set(samples, isSelected) {
    for (const sample of samples) {
      if (isSelected) this.#samples.set(sample.id, sample);
      else this.#samples.delete(sample.id);
    }
    // A suspect has a second box, among its class.
    for (const box of this.bar.parentElement.querySelectorAll(".gallery input, .rows input")) {
      box.checked = this.#samples.has(Number(box.value));
    }
    this.#show();
  }

  #show() {
    const samples = [...this.#samples.values()];
    const action = (text, edit, some = samples, attributes = {}) => {
      const perform = async () => {
        if (await this.#edits[edit](some.map(({ id }) => id))) this.set(samples, false);
      };
      return some.length > 0 && button(text, perform, attributes);
    };
    this.bar.hidden = !samples.length;
    fill(
      this.bar,
      html("b", { role: "status" }, `${whole(samples.length)} selected`),
      div(
        "row",
        action("Relabel", "askToRelabel"),
        action(
          "Set aside",
          "setAside",
          samples.filter(({ in_use }) => in_use),
        ),
        action(
          "Bring back",
          "bringBack",
          samples.filter(({ in_use, no_face }) => !in_use && !no_face),
        ),
        action("Erase", "erase", samples, { class: "danger" }),
        button("Deselect", () => this.set(samples, false)),
      ),
    );
  }
}
