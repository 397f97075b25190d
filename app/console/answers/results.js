// The answers to a batch: a summary, one answer in full, and a table of all.

import {
  button,
  div,
  fill,
  hint,
  html,
  reveal,
  row,
  select,
  tableRow,
  whenSeen,
} from "../ui/dom.js";
import { saveAs } from "../ui/files.js";
import { cellText, counted, whole } from "../ui/format.js";
import { cutOut, thumbnail } from "../ui/pictures.js";
import { showProblem } from "../ui/problems.js";
import { skippedView } from "../ui/skipped.js";
import { PAGE } from "./batch.js";
import { answerDetail } from "./detail.js";
import { nameOf, scaleOf, scoreGauge, verdict } from "./verdict.js";

const MOST_COUNTED = 12;
const MOST_VALUES = 4;

export function resultsView(batch) {
  const { answers, model } = batch;
  const scale = scaleOf(batch.threshold, model);
  const detail = div(null, answers.length > 0 && answerDetail(answers[0], batch, scale));
  if (answers.length < 2) return [detail, skippedView(batch.skipped)];

  const open = (answer) => reveal(detail, answerDetail(answer, batch, scale));
  const list = div();
  const show = (some) => fill(list, answersTable(some, batch, scale, open));
  const groups = [...Map.groupBy(answers, (answer) => nameOf(answer, model))];
  groups.sort(([, one], [, other]) => other.length - one.length);
  const filter = select(
    [
      ["", "All answers"],
      ...groups.map(([name, { length }], index) => [index, `${name} (${whole(length)})`]),
    ],
    "",
    { "aria-label": "Show only", onchange: () => show(groups[filter.value]?.[1] ?? answers) },
  );
  const status = div();
  const download = () =>
    batch.csv().then(
      (csv) => saveAs(`${model.name}-answers.csv`, csv),
      (error) => showProblem(status, error, download),
    );
  show(answers);
  return [
    detail,
    div("title", summaryOf(answers, groups), row(filter, button("Download CSV", download))),
    status,
    skippedView(batch.skipped),
    list,
  ];
}

function summaryOf(answers, groups) {
  const counts = groups
    .slice(0, MOST_COUNTED)
    .map(([name, { length }]) => `${name}\u00a0(${whole(length)})`);
  const rest = groups.length > MOST_COUNTED ? ", …" : "";
  return html(
    "p",
    { class: "summary" },
    html("b", {}, counted(answers.length, "answer")),
    `: ${counts.join(", ")}${rest}`,
  );
}

/** Rows are made as the user scrolls, since there may be a hundred thousand. */
function answersTable(answers, batch, scale, open) {
  const body = html("tbody");
  const line = (answer) => {
    const name = answer.source ?? `Sample ${answer.index + 1}`;
    const opener = button(name, () => open(answer), { class: "link" });
    const sample = batch.model.isTable
      ? div(null, opener, valuesOf(answer, batch))
      : div(
          "sample",
          thumbnail(() => pictureFor(answer, batch)),
          opener,
        );
    return tableRow([sample, verdict(answer, batch.model), scoreGauge(answer, scale)]);
  };
  const extend = () => {
    body.append(...answers.slice(body.rows.length, body.rows.length + PAGE).map(line));
    if (body.rows.length < answers.length) whenSeen(body.lastChild, extend);
  };
  extend();
  const head = html("thead", {}, tableRow(["Sample", "Answer", "How odd it is"], "th"));
  return html(
    "div",
    { class: "scroll answers", tabindex: 0 },
    html("table", { "aria-label": "Answers" }, head, body),
  );
}

async function pictureFor(answer, batch) {
  const input = await batch.input(answer);
  return answer.box ? cutOut(input, answer.box) : input.image;
}

function valuesOf(answer, batch) {
  const place = hint("\u00a0");
  const pair = ([name, value]) => `${name}: ${cellText(value)}`;
  const show = ({ row: pairs }) => fill(place, pairs.slice(0, MOST_VALUES).map(pair).join(" · "));
  return whenSeen(place, () => batch.input(answer).then(show, () => place.remove()));
}
