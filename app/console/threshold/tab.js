// Choosing a model's threshold, and keeping it.

import { act, call, modelPath, withQuery } from "../service/api.js";
import { button, card, div, fill, hint, html, notice, reveal, row } from "../ui/dom.js";
import { dropZone, picker } from "../ui/files.js";
import { capitalised, counted, rounded } from "../ui/format.js";
import { showProblem } from "../ui/problems.js";
import { skippedView } from "../ui/skipped.js";
import { bestThreshold, scoresOf } from "./scores.js";
import { thresholdSlider } from "./slider.js";

export async function thresholdTab(model) {
  const { terms, report } = model;
  const path = modelPath(model.reference, "threshold");
  let saved = await call("GET", path);
  let [threshold, slider] = [saved.threshold, null];
  const added = { good: [], bad: [] };
  const [place, status] = [div("stack"), div()];

  const scores = () => scoresOf(report, saved, added);
  const onMove = (value) => {
    threshold = value;
    const state = saved.kept
      ? `The saved threshold is ${rounded(saved.threshold)}.`
      : "This is the threshold that training chose.";
    fill(words, threshold === saved.threshold ? state : "Not saved yet.");
  };
  const draw = () => {
    const { good, bad } = scores();
    [suggest.hidden, reset.hidden] = [!good.length || !bad.length, !saved.kept];
    slider = thresholdSlider(
      scores(),
      [threshold, saved.threshold, saved.trained_threshold],
      terms,
      onMove,
    );
    const advice =
      "No sample could be held out, so there are no scores yet. " +
      `Add more samples to the model, or try ${terms.good} below.`;
    fill(place, !good.length && notice(advice), slider.element);
    slider.moveTo(threshold);
  };
  const change = async (method, json) => {
    try {
      saved = await act(method, path, { json });
      threshold = saved.threshold;
      status.replaceChildren();
      draw();
      save.focus();
    } catch (error) {
      showProblem(status, error);
    }
  };
  const words = html("span", { class: "hint", role: "status" });
  const save = button("Save", () => change("PUT", { threshold }), { class: "primary" });
  const suggest = button("Fewest errors", () => {
    threshold = bestThreshold(scores());
    draw();
  });
  const reset = button("Back to the trained one", () => change("DELETE"));
  draw();

  const scoresCard = (kind) =>
    scoringCard(model, terms[kind], (found) => {
      added[kind] = found;
      draw();
      place.scrollIntoView({ block: "nearest" });
    });
  const meaning =
    "Each sample gets a score for how odd it is. " +
    `Lower the threshold to catch more ${terms.bad}, or raise it for fewer false alarms.`;
  return [
    card("Threshold", hint(meaning), place, row(save, suggest, reset, words), status),
    div("grid", scoresCard("good"), scoresCard("bad")),
  ];
}

/** Scores samples that the model has not seen. They are not kept. */
function scoringCard(model, name, onScores) {
  const status = div("stack");
  const score = async (files, fields = { skip_damaged: true }) => {
    reveal(status, hint("Scoring…"));
    try {
      const { predictions, skipped } = await act(
        "POST",
        withQuery("predict", { model: model.pinned }),
        { files, fields },
      );
      const scores = predictions.map((one) => one.anomaly_score).filter((one) => one !== null);
      fill(
        status,
        hint(`The chart now includes ${counted(scores.length, "sample")} from here.`),
        skippedView(skipped),
      );
      onScores(scores);
    } catch (error) {
      showProblem(status, error, (mended) => score(files, { ...fields, ...mended }));
    }
  };
  const zone = dropZone(`Drop ${name} here`, score, picker(`Choose ${name}`, score));
  return card(
    capitalised(name),
    hint("They are only scored: the model does not learn or keep them."),
    zone,
    status,
  );
}
