// A training set from a folder, an archive or other files.

import { button, div, fill, hint, html } from "../ui/dom.js";
import { dropZone, example, picker } from "../ui/files.js";
import { counted, listed } from "../ui/format.js";
import { showProblem } from "../ui/problems.js";
import { Preview } from "./preview.js";

const LAYOUTS = [
  ["People or things", "A folder for each class, with five or so photos in each."],
  ["Good parts", "Photos of good ones alone train a model that flags faults."],
  ["Tables and arrays", "CSV, Excel, Parquet, NumPy and MATLAB files train as they are."],
];

/** Returns {element, upload(): {files, fields}, isSettled()}. onChange gets a name for the set. */
export function fromFiles(onChange) {
  const preview = new Preview();
  const chosen = div("stack");
  const status = div();
  let files = [];
  const choose = (given) => {
    files = given;
    const tops = [...new Set(files.map(({ name }) => name.split("/")[0]))];
    const about = hint(
      `${listed(tops, 3)}${files.length > tops.length ? `: ${counted(files.length, "file")}` : ""}`,
    );
    zone.classList.remove("large");
    status.replaceChildren();
    fill(chosen, html("h2", {}, "What was understood"), about, preview.element);
    preview.show(files);
    onChange(tops.length === 1 ? tops[0] : "model");
  };
  const tryDigits = () =>
    example("digits.zip").then(
      (digits) => choose([digits]),
      (error) => showProblem(status, error),
    );
  const zone = dropZone(
    "Drop a folder, an archive or a table here",
    choose,
    picker("Choose a folder", choose, { folder: true }),
    picker("Choose files", choose),
    button("Try the digits", tryDigits),
  );
  zone.classList.add("large");
  fill(
    chosen,
    div(
      "layouts",
      LAYOUTS.map(([title, text]) => div(null, html("h3", {}, title), hint(text))),
    ),
  );
  return {
    element: div("card", zone, status, chosen),
    upload: () => ({ files, fields: preview.fields() }),
    isSettled: () => !preview.raiseQuestion(),
  };
}
