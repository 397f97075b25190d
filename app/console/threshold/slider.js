// Moving the threshold over the scores, to see the misses and false alarms that it gives.

import { div, figures, fill, html } from "../ui/dom.js";
import { capitalised, percent, rounded, whole } from "../ui/format.js";
import { scoreChart, ticks } from "./chart.js";
import { countOver } from "./scores.js";

const STEPS = 200;

/** A few wild scores must not squeeze the rest into a corner. */
function rangeOf({ good, bad }, thresholds) {
  const sorted = (scores) => scores.toSorted((one, other) => one - other);
  const all = sorted([...good, ...bad, ...thresholds]);
  const usual = sorted([...good, ...thresholds]);
  const [low, top] = [all[0], usual.at(-1)];
  const high = Math.min(
    all.at(-1),
    Math.max(top + 3 * (top - low), sorted(bad)[bad.length >> 2] ?? top),
  );
  const margin = (high - low) * 0.05 || 1;
  return [low - margin, high + margin];
}

/** Returns {element, moveTo(threshold)}. shown: the thresholds that must be within reach. */
export function thresholdSlider(scores, shown, terms, onMove) {
  const [low, high] = rangeOf(scores, shown);
  const chart = scoreChart(scores, low, high);
  const rates = div();
  const slider = html("input", { type: "range", min: 0, max: STEPS, "aria-label": "Threshold" });
  const moveTo = (threshold) => {
    slider.value = (STEPS * (threshold - low)) / (high - low);
    slider.ariaValueText = rounded(threshold);
    chart.moveTo(threshold);
    fill(rates, ratesAt(threshold, scores, terms));
    onMove(threshold);
  };
  slider.oninput = () => moveTo(low + (slider.value / STEPS) * (high - low));
  const tick = (score) => {
    const element = html("small", {}, score);
    element.style.left = `${(100 * (score - low)) / (high - low)}%`;
    return element;
  };
  const legend = div(
    "legend",
    ["good", "bad"].map(
      (kind) => scores[kind].length > 0 && html("span", { class: kind }, capitalised(terms[kind])),
    ),
    html("span", { class: "flagged" }, `Gets “${terms.flagged}”`),
  );
  const plot = div("plot", chart.element, div("ticks", ticks(low, high).map(tick)), slider);
  return { element: [rates, legend, plot], moveTo };
}

function ratesAt(threshold, { good, bad, isEstimate }, terms) {
  const alarms = countOver(good, threshold);
  const misses = bad.length - countOver(bad, threshold);
  const outOf = (count, { length }, name) => `${whole(count)} of ${whole(length)} ${name}`;
  return figures([
    ["Threshold", rounded(threshold), "higher scores are flagged"],
    good.length > 0 && [
      "False alarms",
      percent(alarms / good.length),
      outOf(alarms, good, terms.good),
    ],
    bad.length > 0
      ? [
          "Misses",
          percent(misses / bad.length),
          isEstimate ? `of ${terms.bad}, as estimated` : outOf(misses, bad, terms.bad),
        ]
      : ["Misses", "–", `add ${terms.bad} below to see`],
  ]);
}
