// Histograms of the scores of good and bad samples, with the threshold across them.

import { svg } from "../ui/dom.js";

const BINS = 48;
const [WIDTH, HEIGHT] = [960, 200];

/** Round numbers between two ends. */
export function ticks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = [1, 2, 5, 10].find((times) => (high - low) / (times * unit) <= 6) * unit;
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(6));
}

/** Returns {element, moveTo(threshold)}. Good scores rise from the middle, and bad ones hang. */
export function scoreChart({ good, bad }, low, high) {
  const x = (score) => ((score - low) / (high - low)) * WIDTH;
  const base = bad.length ? HEIGHT / 2 : HEIGHT;
  const bars = (scores, kind) => {
    const counts = Array(BINS).fill(0);
    const binOf = (score) => Math.max(0, Math.min(BINS - 1, Math.floor((x(score) / WIDTH) * BINS)));
    for (const score of scores) counts[binOf(score)]++;
    const most = Math.max(...counts);
    return counts.map((count, bin) => {
      const height = Math.max(3, (count / most) * (base - 8));
      const y = kind === "good" ? base - height - 1 : base + 1;
      const shape = { x: (bin * WIDTH) / BINS + 1, width: WIDTH / BINS - 2, y, height };
      return count > 0 && svg("rect", { ...shape, class: kind });
    });
  };
  const flagged = svg("rect", { y: 0, width: WIDTH, height: HEIGHT, class: "flagged" });
  const line = svg("line", { y1: 0, y2: HEIGHT, class: "threshold" });
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Histogram of scores",
  };
  const axis = svg("line", { x1: 0, x2: WIDTH, y1: base, y2: base, class: "rule" });
  return {
    element: svg("svg", attributes, flagged, axis, bars(good, "good"), bars(bad, "bad"), line),
    moveTo(threshold) {
      flagged.setAttribute("x", x(threshold));
      for (const end of ["x1", "x2"]) line.setAttribute(end, x(threshold));
    },
  };
}
