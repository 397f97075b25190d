// How a model was trained, for those who want to know.

import { card, folded, hint, table } from "../ui/dom.js";
import { titleOf, wordsFor } from "../ui/fields.js";
import { counted, percent, rounded } from "../ui/format.js";
import { skippedView } from "../ui/skipped.js";
import { plainWords, withoutRemedy } from "../ui/wording.js";

const section = (title, names, rows) => rows.length > 0 && folded(title, table(names, rows));

function valueText(name, value) {
  if (name === "shape") return value.join(" × ");
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.map((one) => valueText(name, one)).join(", ");
  return typeof value === "object" ? settingsText(value) : wordsFor(name, rounded(value));
}

const settingsOf = (params) =>
  Object.entries(params)
    .filter(([, value]) => value != null)
    .map(([name, value]) => [titleOf(name), valueText(name, value)]);

const settingsText = (params) =>
  settingsOf(params)
    .map((pair) => pair.join(": "))
    .join("; ");

export function detailsCard(report) {
  const { algorithm, notes, params, tried, validation, skipped, convergence, seconds } = report;
  const rounds = counted(convergence.iterations, "round");
  const took = seconds == null ? "" : `, in ${+seconds.toPrecision(2)} s`;
  const unsettled = convergence.converged ? "" : ` It had not converged after ${rounds}.`;
  return card(
    "How it was trained",
    hint(`${wordsFor("algorithm", algorithm)}${took}.${unsettled}`),
    notes.map((note) => hint(plainWords(withoutRemedy(note)))),
    skippedView(skipped),
    section(
      "Several faces",
      ["Photo", "Faces"],
      (report.several_faces ?? []).map(({ source, faces }) => [source, faces]),
    ),
    section("Settings", ["Setting", "Value"], settingsOf(params)),
    section(
      "Precision and recall",
      ["Class", "Precision", "Recall", "Samples"],
      (validation.per_class ?? []).map(({ label, precision, recall, support }) => [
        String(label),
        percent(precision),
        percent(recall),
        support,
      ]),
    ),
    section(
      `${counted(tried.length, "setting")} tried`,
      ["Settings", "Loss", "Accuracy"],
      tried.map((one) => [settingsText(one.params), rounded(one.loss), percent(one.accuracy)]),
    ),
  );
}
