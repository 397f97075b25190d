// Having the service read an upload before anything is trained, and settling how it is read.

import { call } from "../service/api.js";
import { button, div, field, fill, folded, hint, html, notice, row, select } from "../ui/dom.js";
import { control, controls, formLabel, titleOf, valuesIn, wordsFor } from "../ui/fields.js";
import { showProblem } from "../ui/problems.js";
import { skippedView } from "../ui/skipped.js";
import { fieldsNamed, plainWords } from "../ui/wording.js";
import { adviceOn } from "./advice.js";
import { classesView, rowsView, summaryOf } from "./found.js";
import { withoutBlanks } from "./options.js";

const READING_FIELDS = {
  pictures: ["labels_from", "folder_level"],
  rows: ["label_column", "ignore_columns", "keep_columns", "header"],
  arrays: ["sample_axis", "samples_key", "labels_key"],
};

export class Preview {
  element = div("preview");
  /** How the files are to be read, as far as the user has been asked. */
  #reading = {};
  #normal = "";
  #files = [];
  #request;

  show(files) {
    [this.#files, this.#reading] = [files, {}];
    this.#read({});
  }

  fields() {
    return withoutBlanks({ ...this.#reading, normal: this.#normal });
  }

  /** Whether a question is open. If so, it is brought into view. */
  raiseQuestion() {
    const question = this.element.querySelector(".problem.refusal");
    question?.scrollIntoView({ block: "center" });
    question?.querySelector("select, input, button")?.focus();
    return Boolean(question);
  }

  async #read(settled) {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    [this.#reading, this.#normal] = [withoutBlanks({ ...this.#reading, ...settled }), ""];
    const { labels } = this.#reading;
    const fields = { ...this.#reading, ...(labels && { labels: formLabel(labels) }) };
    fill(this.element, hint("Reading the samples…"), html("progress", { "aria-label": "Reading" }));
    try {
      const found = await call("POST", "preview/training", { files: this.#files, fields, signal });
      fill(this.element, this.#view(found));
      this.element.parentElement.scrollIntoView({ block: "start" });
    } catch (error) {
      if (signal.aborted) return;
      showProblem(this.element, error, (mended) => this.#read(mended));
      // A training job has more time and memory than a preview.
      if (error.status === 422) this.element.firstChild.classList.add("refusal");
      else if (error.status) this.element.append(hint("You can still start the training."));
    }
  }

  #view(found) {
    const { classes, table: rows, skipped, notes } = found;
    const advice = div("stack");
    const advise = () => {
      const learned = classes.filter(
        ({ label }) => !this.#normal || String(label) === this.#normal,
      );
      fill(
        advice,
        adviceOn(learned).map((sentence) => notice(sentence)),
      );
    };
    advise();
    return [
      html("p", { class: "summary" }, summaryOf(found)),
      advice,
      controls(
        rows?.names && this.#labelColumn(rows),
        classes.length > 1 && this.#purpose(classes, advise),
      ),
      rows && rowsView(rows),
      classes[0].label !== null || !rows ? classesView(found) : null,
      notes.map((note) => hint(plainWords(note))),
      skippedView(skipped),
      this.#otherReadings(found),
    ];
  }

  #otherReadings({ kind, notes, table: rows }) {
    const offered = [
      ...READING_FIELDS[kind],
      ...notes.flatMap(fieldsNamed),
      ...Object.keys(this.#reading),
    ];
    const names = [...new Set(offered)].filter((name) => name !== "label_column" || !rows?.names);
    const fields = controls(names.map((name) => control(name, { value: this.#reading[name] })));
    const again = row(button("Read again", () => this.#read(valuesIn(fields))));
    return folded("Read the files another way", div("stack", fields, again));
  }

  #labelColumn({ names, label_position }) {
    // By number, since a name may be blank, repeated, or itself a number.
    const options = [
      ...names.map((name, index) => [index + 1, name]),
      ["none", wordsFor("label_column", "none")],
    ];
    const onchange = ({ target }) => this.#read({ label_column: target.value });
    const chosen = label_position === null ? "none" : label_position + 1;
    return field(titleOf("label_column"), select(options, chosen, { onchange }));
  }

  #purpose(classes, onChange) {
    const choices = classes.map(({ label }) => label);
    const chooser = control("normal", { choices, blank: "None: tell the classes apart" });
    chooser.append(html("small", {}, "Choose one to flag whatever is unlike it, such as faults."));
    chooser.onchange = () => {
      this.#normal = chooser.querySelector("select").value;
      onChange();
    };
    return chooser;
  }
}
