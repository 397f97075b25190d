// The main figures of a report.

import { call, modelPath } from "../service/api.js";
import { countOver, scoresOf } from "../threshold/scores.js";
import { figures } from "../ui/dom.js";
import { counted, percent, whole } from "../ui/format.js";

const likely = (interval) =>
  interval ? `; likely ${Math.floor(100 * interval[0])} to ${Math.ceil(100 * interval[1])}%` : "";

const ratesAsTrained = ({ validation, test, anomaly }) => ({
  detection: test?.detection_rate ?? validation.detection_rate,
  alarms: validation.n_held_out ? anomaly.expected_false_alarm_rate : null,
  alarmInterval: anomaly.false_alarm_interval,
  strangers: anomaly.expected_stranger_rate,
});

/** A report's rates are those of the threshold that training chose. */
async function ratesAsSaved({ pinned, report }) {
  const saved = await call("GET", modelPath(pinned, "threshold"));
  const { good, bad, isEstimate } = scoresOf(report, saved);
  const over = (scores) =>
    scores.length ? countOver(scores, saved.threshold) / scores.length : null;
  const caught = over(bad);
  const misses = isEstimate
    ? { strangers: caught === null ? null : 1 - caught }
    : { detection: caught };
  return { alarms: over(good), ...misses };
}

export async function headline(model) {
  const { report, terms, threshold_is_kept } = model;
  const { validation, test, classes, n_samples } = report;
  const rates = threshold_is_kept ? await ratesAsSaved(model) : ratesAsTrained(report);
  const auc = test?.auc ?? validation.auc;
  const share = (name, value, meaning) => value != null && [name, percent(value), meaning];
  const kinds = classes.length
    ? `in ${counted(classes.length, "class", "classes")}`
    : "to learn from";
  return figures([
    share(
      "Accuracy",
      validation.accuracy,
      `on samples held out${likely(validation.accuracy_interval)}`,
    ),
    share("Test accuracy", classes.length ? test?.accuracy : null, "on your test set"),
    share("Detection rate", rates.detection, `of ${terms.bad} are caught`),
    auc != null && ["AUC", auc.toFixed(3), "1 is perfect, 0.5 is chance"],
    share(
      "False alarms",
      rates.alarms,
      `of ${terms.good} get “${terms.flagged}”${likely(rates.alarmInterval)}`,
    ),
    share("Strangers missed", rates.strangers, "of those in no class get a name anyway"),
    ["Samples", whole(n_samples), kinds],
  ]);
}
