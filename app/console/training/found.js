// What the service found in an upload.

import { div, hint, html, table } from "../ui/dom.js";
import { cellText, counted, whole } from "../ui/format.js";
import { blobOf, imageOf, thumbnail } from "../ui/pictures.js";

const MOST_CLASSES = 200;
const NOUNS = { pictures: "picture", rows: "row", arrays: "sample" };
const LABEL_SOURCES = {
  folders: ", named after their folders",
  names: ", named after the files",
  table: ", named in a table",
};

export function summaryOf({ kind, n_samples, n_test, classes, labels_from }) {
  const samples = html("b", {}, counted(n_samples, NOUNS[kind]));
  const test = n_test > 0 && ` Another ${whole(n_test)} will serve to test it.`;
  if (classes.length === 1) {
    return [samples, ", all taken as normal. The model will flag what is unlike them.", test];
  }
  const count = html("b", {}, counted(classes.length, "class", "classes"));
  return [samples, " in ", count, LABEL_SOURCES[labels_from], ".", test];
}

export function classesView({ classes, kind }) {
  const byName = ({ label: one }, { label: other }) =>
    String(one).localeCompare(String(other), "en", { numeric: true });
  const entry = ({ label, count, examples }) =>
    html(
      "li",
      {},
      div(
        null,
        html("b", {}, String(label ?? "Normal")),
        " ",
        html("small", {}, `· ${counted(count, NOUNS[kind])}`),
      ),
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

export function rowsView({ rows, labels, n_columns, names: all, label_position }) {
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
