// What the model responds to: a picture for each class, or for a table, its columns.

import { call, modelPath } from "../service/api.js";
import { card, div, hint, html } from "../ui/dom.js";
import { captioned } from "../ui/pictures.js";
import { later } from "../ui/problems.js";
import { weightBars } from "./weights.js";

const [FOR, AGAINST, NEITHER] = [
  [43, 62, 200],
  [217, 98, 20],
  [246, 246, 250],
];

export function planesCard(model) {
  // A network's features have no place in the picture.
  if (!model.classes.length || /face|photo/.test(model.report.params.features)) return null;
  const load = () =>
    Promise.all([
      call("GET", modelPath(model.pinned, "patterns")),
      model.isTable && model.columns(),
    ]);
  return card(
    "What it responds to",
    later(load, ([planes, columns]) => planesView(planes, columns, model)),
  );
}

function planesView({ labels, patterns }, columns, { classes }) {
  if (!patterns.length) return hint("This model has nothing to show here.");
  const names = labels.map(String);
  const part = classes.length > names.length ? ` These are the first ${names.length} classes.` : "";
  if (columns) {
    const features = columns.map(([name, part]) => (part === null ? name : `${name}: ${part}`));
    const one = (weights, index) =>
      div("stack", html("h3", {}, names[index]), weightBars(features, weights.flat()));
    return [
      hint(`Blue: a high value speaks for the class. Orange: a low one does.${part}`),
      div("columns-by-class", patterns.map(one)),
    ];
  }
  const tile = (weights, index) =>
    captioned(planePicture(weights, `The plane of ${names[index]}`), names[index]);
  const meaning = "Blue: brightness there speaks for the class. Orange: against it.";
  return [hint(meaning, part), div("planes", patterns.map(tile))];
}

/** weights: [row][column], from -1 to 1. */
function planePicture(weights, description) {
  const [height, width] = [weights.length, weights[0].length];
  const colour = (weight) =>
    NEITHER.map(
      (level, band) => level + Math.abs(weight) * ((weight > 0 ? FOR : AGAINST)[band] - level),
    );
  const canvas = html("canvas", { width, height, role: "img", "aria-label": description });
  const levels = Uint8ClampedArray.from(
    weights.flat().flatMap((weight) => [...colour(weight), 255]),
  );
  canvas.getContext("2d").putImageData(new ImageData(levels, width, height), 0, 0);
  return canvas;
}
