// Which classes are taken for which.

import { card, div, hint, html, table } from "../ui/dom.js";
import { sum } from "../ui/format.js";

const MOST_LISTED = 8;
const SHORT_NAME = 3;

export function confusionCard({ validation, classes }) {
  const { confusion_matrix, confusions = [], n_held_out } = validation;
  if (!classes.length || !n_held_out) return null;
  const matrix = confusion_matrix?.length > 0 && [
    hint("Each row is a true class, and each column an answer."),
    matrixView(confusion_matrix, classes),
  ];
  const listed = matrix ? confusions.slice(0, MOST_LISTED) : confusions;
  const rows = listed.map(({ label, predicted, count }) => [
    String(label),
    String(predicted),
    count,
  ]);
  const worst = rows.length
    ? table(["Class", "Taken for", "Times"], rows)
    : hint("No held-out sample was taken for another class.");
  return card(
    "Confusions",
    div(
      "confusions",
      div("stack", matrix),
      div("stack", rows.length > 0 && hint("The worst:"), worst),
    ),
  );
}

/** counts: [true class][answer]. A table scrolls, so names keep their size however many. */
function matrixView(counts, classes) {
  const name = (scope) => (label) => html("th", { scope }, html("span", {}, String(label)));
  const line = (row, truth) => {
    const total = sum(row);
    const cell = (count, answer) => {
      if (!count) return html("td");
      const title = `${classes[truth]} taken for ${classes[answer]}: ${count}`;
      const kind = `${truth === answer ? "right" : "wrong"}${count > 0.6 * total ? " strong" : ""}`;
      return html("td", { title, class: kind }, count);
    };
    return html("tr", {}, name("row")(classes[truth]), row.map(cell));
  };
  const areShort = classes.every((label) => String(label).length <= SHORT_NAME);
  const head = html(
    "thead",
    { class: !areShort && "turned" },
    html("tr", {}, html("td"), classes.map(name("col"))),
  );
  const matrix = html(
    "table",
    { "aria-label": "Confusion matrix" },
    head,
    html("tbody", {}, counts.map(line)),
  );
  return html("div", { class: "matrix", tabindex: 0 }, matrix);
}
