// The report's numbers as pictures.

import { html, rounded, svg } from "./dom.js";

const MOST_NAMED = 45; // classes whose names still fit along a confusion matrix
const MOST_NUMBERED = 16;
const NAME_LENGTH = 9;

const chart = (width, height, description, ...parts) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description }, parts);

const text = (x, y, anchor, content, attributes = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...attributes }, String(content));

const shortened = (label) => {
  const letters = [...String(label)];
  return letters.length > NAME_LENGTH
    ? `${letters.slice(0, NAME_LENGTH - 1).join("")}…`
    : String(label);
};

/** counts: [true class][predicted class] */
export function confusionMatrix(counts, classes) {
  const side = 340;
  const step = side / classes.length;
  const size = Math.min(12, step * 0.9);
  const names = classes.length <= MOST_NAMED ? classes.map(shortened) : [];
  const longest = Math.max(0, ...names.map((name) => name.length));
  const margin = 8 + longest * size * 0.62;
  const middle = (index) => margin + (index + 0.5) * step;

  const cell = (count, row, column, share) => [
    svg(
      "rect",
      {
        x: margin + column * step,
        y: margin + row * step,
        width: step * 0.94,
        height: step * 0.94,
        rx: step * 0.1,
        class: row === column ? "right" : "wrong",
        "fill-opacity": 0.25 + 0.75 * share,
      },
      svg("title", {}, `${classes[row]} taken for ${classes[column]}: ${count}`),
    ),
    classes.length <= MOST_NUMBERED &&
      text(middle(column) - step * 0.03, middle(row), "middle", count, {
        class: share > 0.6 ? "on-dark" : "on-light",
        "font-size": Math.min(14, step * 0.36),
      }),
  ];
  const cells = counts.map((line, row) => {
    const total = line.reduce((sum, count) => sum + count);
    return line.map((count, column) => count > 0 && cell(count, row, column, count / total));
  });
  const labels = names.map((name, index) => [
    text(margin - 6, middle(index), "end", name, { "font-size": size }),
    longest * size * 0.62 < step
      ? text(middle(index), margin - 8, "middle", name, { "font-size": size })
      : text(6 - margin, middle(index), "start", name, {
          "font-size": size,
          transform: "rotate(-90)",
        }),
  ]);
  const ground = svg("rect", {
    x: margin,
    y: margin,
    width: side,
    height: side,
    rx: 4,
    class: "ground",
  });
  return chart(margin + side, margin + side, "Confusion matrix", ground, cells, labels);
}

function ticks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = [1, 2, 5, 10].find((times) => (high - low) / (times * unit) <= 7) * unit;
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(6));
}

export function scoreHistogram({ edges, counts }, threshold) {
  const [left, right, top, bottom] = [36, 400, 26, 300];
  const low = Math.min(edges[0], threshold);
  const range = (Math.max(edges.at(-1), threshold) - low) * 1.04 || 1;
  const x = (score) => left + ((score - low) / range) * (right - left);
  const most = Math.max(...counts, 1);
  const y = (count) => bottom - (count / most) * (bottom - top);

  const bars = counts.map((count, index) => {
    const [from, to] = edges.slice(index, index + 2);
    const shape = { x: x(from), width: Math.max(1, x(to) - x(from) - 1.5), y: y(count), rx: 1.5 };
    const kind = (from + to) / 2 > threshold ? "wrong" : "right";
    const title = svg("title", {}, `${rounded(from)} to ${rounded(to)}: ${count}`);
    return svg("rect", { ...shape, height: bottom - y(count), class: kind }, title);
  });
  const levels = [...new Set([0, Math.round(most / 2), most])].map((count) => [
    svg("line", { x1: left, x2: right, y1: y(count), y2: y(count), class: "rule" }),
    text(left - 6, y(count), "end", count),
  ]);
  const at = x(threshold);
  const onRight = at > (left + right) / 2;
  return chart(
    420,
    345,
    `Histogram of anomaly scores, with the threshold at ${rounded(threshold)}`,
    levels,
    bars,
    ticks(low, low + range).map((score) => text(x(score), bottom + 14, "middle", score)),
    text((left + right) / 2, bottom + 34, "middle", "anomaly score"),
    svg("line", { x1: at, x2: at, y1: 4, y2: bottom, class: "threshold" }),
    text(
      at + (onRight ? -6 : 6),
      12,
      onRight ? "end" : "start",
      `threshold ${rounded(threshold)}`,
      {
        class: "on-light",
      },
    ),
  );
}

/** values: [row][column]; colour: a value's [red, green, blue]. */
function raster(values, colour, description) {
  const [height, width] = [values.length, values[0].length];
  const canvas = html("canvas", { width, height, role: "img", "aria-label": description });
  const levels = Uint8ClampedArray.from(values.flat().flatMap((value) => [...colour(value), 255]));
  canvas.getContext("2d").putImageData(new ImageData(levels, width, height), 0, 0);
  return canvas;
}

const [FOR, AGAINST, NEITHER] = [
  [43, 62, 200],
  [217, 98, 20],
  [246, 246, 250],
];

/** weights: from -1 to 1. */
export const planePicture = (weights, description) =>
  raster(
    weights,
    (weight) =>
      NEITHER.map(
        (level, band) => level + Math.abs(weight) * ((weight > 0 ? FOR : AGAINST)[band] - level),
      ),
    description,
  );

export const greyPicture = (levels, description) =>
  raster(levels, (level) => [level, level, level], description);
