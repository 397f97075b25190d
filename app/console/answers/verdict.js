// One answer in words, and its score against the threshold.

import { div, html } from "../ui/dom.js";
import { percent, rounded } from "../ui/format.js";

/** What a sample is called: its class, or whether it is normal. */
export function nameOf({ error, is_anomaly, label }, { terms }) {
  if (error) return "No face";
  return is_anomaly ? terms.flagged : String(label ?? terms.passed);
}

/** The probabilities share out the known classes, so they say nothing of a stranger. */
export function verdict(answer, model) {
  const { error, is_anomaly, probability, label, nearest = label } = answer;
  const aside = is_anomaly
    ? nearest != null && `closest to ${nearest}`
    : probability != null && percent(probability);
  return html(
    "span",
    { class: error ? "verdict none" : is_anomaly ? "verdict flagged" : "verdict" },
    html("b", {}, nameOf(answer, model)),
    aside && [" ", html("small", {}, aside)],
  );
}

/** The ends of a scale on which the threshold lies midway, and ordinary scores to its left. */
export function scaleOf(threshold, { report }) {
  const lowest = report?.anomaly.histogram.edges[0];
  const reach = lowest < threshold ? threshold - lowest : Math.abs(threshold) || 1;
  return { threshold, low: threshold - 1.1 * reach, high: threshold + 1.1 * reach };
}

/** position: from 0 to 1 along a track that turns to the colour of a flag at its middle. */
export function gauge(position, flagged, words) {
  const mark = div("mark");
  mark.style.left = `${100 * Math.min(1, Math.max(0, position))}%`;
  return div(flagged ? "gauge flagged" : "gauge", div("track", mark), html("small", {}, words));
}

export function scoreGauge({ anomaly_score: score, is_anomaly }, { threshold, low, high }) {
  if (score == null) return null;
  const words = `Score ${rounded(score)}, ${is_anomaly ? "over" : "under"} the threshold ${rounded(threshold)}`;
  return gauge((score - low) / (high - low), is_anomaly, words);
}

/** What to draw on a picture, given all the answers about it. */
export const marksOf = (answers, model) =>
  answers.flatMap((answer) => [
    ...(answer.box
      ? [{ box: answer.box, words: nameOf(answer, model), flagged: answer.is_anomaly }]
      : []),
    ...(answer.regions ?? []).map((box) => ({ box, flagged: true })),
  ]);
