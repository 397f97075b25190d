// A training report, as figures and pictures.

import { call, modelPath } from "./api.js";
import { confusionMatrix, greyPicture, planePicture, scoreHistogram } from "./charts.js";
import { card, counted, fill, hint, html, percent, problem, rounded, table } from "./dom.js";

export function headline({ validation, test, anomaly, classes, n_samples, seconds }) {
  const figures = [
    validation.accuracy != null && ["Validation accuracy", percent(validation.accuracy)],
    test?.accuracy != null && ["Test accuracy", percent(test.accuracy)],
    test?.auc != null && ["Test AUC", test.auc.toFixed(3)],
    ["Samples", n_samples.toLocaleString("en")],
    ["Classes", classes.length || "one"],
    ["False alarms", percent(anomaly.expected_false_alarm_rate)],
    ["Trained in", `${+seconds.toPrecision(2)} s`],
  ];
  const tile = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "figures" }, figures.filter(Boolean).map(tile));
}

export function reportCards({ name, version, report }) {
  const { anomaly, classes } = report;
  const path = (what) => modelPath(`${name}:${version}`, what);
  const scores = card(
    "Anomaly scores",
    hint(
      `Of held-out samples. Past the threshold, a sample is ${classes.length ? "unknown" : "an anomaly"}.`,
    ),
    scoreHistogram(anomaly.histogram, anomaly.threshold),
  );
  const planes = card("Learned planes", later(call("GET", path("patterns")), planesView));
  const suspects = classes.length > 0 && suspectsCard(report.suspects, path("suspects"));
  return html(
    "div",
    { class: "grid" },
    classes.length > 0 && confusionCard(report),
    scores,
    planes,
    suspects,
  );
}

function later(pending, view) {
  const place = html("div");
  pending
    .then(view)
    .catch(problem)
    .then((content) => fill(place, content));
  return place;
}

function confusionCard({ validation, classes }) {
  const { confusion_matrix, confusions = [], reason } = validation;
  if (confusion_matrix?.length) {
    const caption = hint("Of held-out samples: truth by row, answer by column.");
    return card("Confusion matrix", caption, confusionMatrix(confusion_matrix, classes));
  }
  const rows = confusions.map((one) => [String(one.label), String(one.predicted), one.count]);
  const content = rows.length
    ? table(["Class", "Taken for", "Times"], rows)
    : hint(reason ?? "None.");
  return card("Confusions", content);
}

function planesView({ labels, patterns }) {
  if (!patterns.length) return hint("This model has no planes to show.");
  const tiles = patterns.map((weights, index) => {
    const label = String(labels[index] ?? "normal");
    return tile(planePicture(weights, `The plane of ${label}`), label);
  });
  return [
    hint("Blue speaks for a class, orange against it."),
    html("div", { class: "tiles" }, tiles),
  ];
}

const tile = (content, ...caption) => html("figure", {}, content, html("figcaption", {}, caption));

function suspectsCard(suspects, path) {
  if (!suspects.length) return card("Suspect samples", hint("No sample looks mislabelled."));
  const view = ({ pictures }) => {
    const tiles = pictures.map((levels, position) => {
      const { source, index, label, predicted } = suspects[position];
      const name = source ?? `Sample ${index}`;
      const words = [
        html("b", {}, String(label)),
        " looks like ",
        html("b", {}, String(predicted)),
      ];
      return tile(greyPicture(levels, name), words, html("small", {}, name));
    });
    return html("div", { class: "tiles wide" }, tiles);
  };
  const caption = hint("These may be mislabelled.");
  return card("Suspect samples", caption, later(call("GET", path), view));
}

export function detailsCard({ notes, params, tried, validation, skipped, convergence }) {
  const settings = (given) =>
    Object.entries(given)
      .filter(([, value]) => value != null)
      .map(([name, value]) => `${name}=${rounded(value)}`)
      .join("  ");
  const section = (title, names, rows) =>
    rows.length > 0 && html("details", {}, html("summary", {}, title), table(names, rows));
  const rounds = counted(convergence.iterations, "round");
  return card(
    "How it was trained",
    html("p", {}, html("code", {}, settings(params))),
    hint(convergence.converged ? `Converged in ${rounds}.` : `Not converged after ${rounds}.`),
    notes.map((note) => hint(note)),
    section(
      "Precision and recall",
      ["Class", "Precision", "Recall", "Samples"],
      (validation.per_class ?? []).map((one) => [
        String(one.label),
        percent(one.precision),
        percent(one.recall),
        one.support,
      ]),
    ),
    section(
      `${counted(tried.length, "setting")} tried`,
      ["Settings", "Loss", "Accuracy"],
      tried.map((one) => [settings(one.params), rounded(one.loss), percent(one.accuracy)]),
    ),
    section(
      `${counted(skipped.length, "file")} skipped`,
      ["File", "Why"],
      skipped.map((one) => [one.source, one.reason]),
    ),
  );
}
