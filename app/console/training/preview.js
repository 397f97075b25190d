// What the service understood of an upload, shown before anything is trained.

import { call } from "../service/api.js";
import { div, field, fill, hint, html, notice, select, table } from "../ui/dom.js";
import { control, controls, formLabel, titleOf, wordsFor } from "../ui/fields.js";
import { cellText, counted, whole } from "../ui/format.js";
import { blobOf, imageOf, thumbnail } from "../ui/pictures.js";
import { showProblem } from "../ui/problems.js";
import { skippedView } from "../ui/skipped.js";
import { plainWords } from "../ui/wording.js";
import { adviceOn } from "./advice.js";
import { withoutBlanks } from "./options.js";

const MOST_CLASSES = 200;
const NOUNS = { pictures: "picture", rows: "row", arrays: "sample" };
const LABEL_SOURCES = {
  folders: ", named after their folders",
  names: ", named after the files",
  table: ", named in a table",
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
      classes[0].label !== null || !rows ? classesView(classes) : null,
      notes.map((note) => hint(plainWords(note))),
      skippedView(skipped),
    ];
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

function summaryOf({ kind, n_samples, n_test, classes, labels_from }) {
  const samples = html("b", {}, counted(n_samples, NOUNS[kind]));
  const test = n_test > 0 && ` Another ${whole(n_test)} will serve to test it.`;
  if (classes.length === 1) {
    return [samples, ", all taken as normal. The model will flag what is unlike them.", test];
  }
  const count = html("b", {}, counted(classes.length, "class", "classes"));
  return [samples, " in ", count, LABEL_SOURCES[labels_from], ".", test];
}

function classesView(classes) {
  const byName = ({ label: one }, { label: other }) =>
    String(one).localeCompare(String(other), "en", { numeric: true });
  const entry = ({ label, count, examples }) =>
    html(
      "li",
      {},
      div(null, html("b", {}, String(label ?? "Normal")), " ", html("small", {}, whole(count))),
      div(
        "examples",
        examples.map((picture) => thumbnail(() => imageOf(blobOf(picture)))),
      ),
    );
  const more = classes.length - MOST_CLASSES;
  return [
    html(
      "ul",
      { class: "found", "aria-label": "Classes" },
      classes.slice(0, MOST_CLASSES).sort(byName).map(entry),
    ),
    more > 0 && hint(`And ${counted(more, "more class", "more classes")}.`),
  ];
}

function rowsView({ rows, labels, n_columns, names: all, label_position }) {
  const names = rows[0].map(([name]) => name);
  const cells = rows.map((row, index) => [
    ...(labels ? [html("b", {}, String(labels[index]))] : []),
    ...row.map(([, value]) => cellText(value)),
  ]);
  return [
    hint(`The first rows, with the ${counted(n_columns, "column")} that it will learn from:`),
    table(labels ? [all?.[label_position] ?? "Label", ...names] : names, cells),
  ];
}
