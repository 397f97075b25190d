// One answer in full: its picture or row, the likeliest classes, and what drove it.

import { weightBars } from "../report/weights.js";
import { div, fill, hint, html, table } from "../ui/dom.js";
import { cellText, percent, sum } from "../ui/format.js";
import { captioned, framed } from "../ui/pictures.js";
import { later } from "../ui/problems.js";
import { marksOf, scoreGauge, verdict } from "./verdict.js";

const TOO_MANY = "The archive is large. Choose this picture by itself to see its heat map.";

export function answerDetail(answer, batch, scale) {
  const { model } = batch;
  const { error, is_anomaly, top = [], source } = answer;
  const bar = ({ label, probability }) => [
    html("span", {}, String(label)),
    html("meter", { value: probability, "aria-label": `Probability of ${label}` }),
    html("span", {}, percent(probability)),
  ];
  const words = div(
    "words",
    html("h3", {}, verdict(answer, model)),
    error ? hint(error) : hint(source),
    !is_anomaly && top.length > 0 && div("bars", top.map(bar)),
    scoreGauge(answer, scale),
  );
  const shown = div("shown");
  batch.input(answer, { large: true }).then(
    (input) => fill(shown, (input.row ? rowView : pictureView)(input, answer, batch)),
    () => shown.remove(),
  );
  // A group photo carries its names, and needs the room.
  const isGroup = batch.byInput.get(answer.index).length > 1;
  return html("article", { class: isGroup ? "answer group" : "answer" }, shown, !isGroup && words);
}

const whyOf = ({ is_anomaly }) => (is_anomaly ? "What is odd" : "What drove it");

/** The key for predictions alone, which comes with no report, may not ask why. */
const canExplain = ({ error }, { model }) => !error && Boolean(model.report);

function pictureView(input, answer, batch) {
  const marks = marksOf(batch.byInput.get(answer.index), batch.model).map((mark) => ({
    ...mark,
    chosen: mark.box === answer.box,
  }));
  const map = () => batch.explanation(answer, input);
  const mapView = (image) => captioned(framed({ ...input, image }), whyOf(answer));
  // The face network judges a face as a whole.
  const isMapped = canExplain(answer, batch) && batch.model.report.params.features !== "face";
  return [
    captioned(framed(input, marks), null),
    isMapped && (input.sent ? later(map, mapView) : hint(TOO_MANY)),
  ];
}

function rowView(input, answer, batch) {
  const values = table(
    ["Column", "Value"],
    input.row.map(([name, value]) => [name, cellText(value)]),
  );
  const load = () => Promise.all([batch.model.columns(), batch.explanation(answer, input)]);
  const view = ([columns, weights]) => {
    // A column of categories has a number for each.
    const byColumn = Map.groupBy(weights, (_, index) => columns[index][0]);
    return [hint(whyOf(answer)), weightBars([...byColumn.keys()], [...byColumn.values()].map(sum))];
  };
  return [values, canExplain(answer, batch) && later(load, view)];
}
