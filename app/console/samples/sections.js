// The parts of the gallery: the suspects, the samples that are not in use, and each class.

import { button, div, hint, html, row } from "../ui/dom.js";
import { counted, whole } from "../ui/format.js";
import { SampleList } from "./list.js";

const MOST_IN_SMALL_CLASS = 10;

function listOf(gallery, filter, remark) {
  const key = JSON.stringify(filter);
  if (!gallery.lists.has(key)) gallery.lists.set(key, new SampleList(gallery, filter, remark));
  return gallery.lists.get(key).refresh();
}

const section = (title, about, actions, ...content) =>
  html(
    "section",
    { class: "card samples", "aria-label": title },
    div("title", html("h2", {}, title, " ", html("small", {}, about)), row(actions)),
    content,
  );

export function suspectsSection(gallery, total) {
  const { model, edits } = gallery;
  const remark = ({ id, label, predicted, source }) =>
    div(
      "remark",
      html(
        "p",
        {},
        predicted === null
          ? source
          : [html("b", {}, String(label)), " looks like ", html("b", {}, like(label, predicted))],
      ),
      edits &&
        predicted !== null &&
        predicted !== label &&
        button(`Move to ${predicted}`, () => edits.relabel([id], predicted)),
      edits && button("Set aside", () => edits.setAside([id])),
    );
  const meaning = model.classes.length
    ? "When held out, each was firmly taken for another class. The worst come first."
    : "These are far from the other normal samples. Set aside any that is faulty.";
  const view = section(
    "Suspects",
    whole(total),
    null,
    hint(meaning),
    listOf(gallery, { suspect: true }, remark),
  );
  view.classList.add("remarked");
  return view;
}

export function unusedSection(gallery, total) {
  const { model, edits } = gallery;
  const remark = ({ id, label, no_face }) =>
    div(
      "remark",
      label !== null && html("b", {}, String(label)),
      no_face ? hint("No face") : edits && button("Bring back", () => edits.bringBack([id])),
    );
  const causes = model.hasFaces
    ? "set aside, left out by a rollback, or show no face"
    : "set aside, or left out by a rollback";
  const view = section(
    "Not in use",
    whole(total),
    null,
    hint(`These were ${causes}. They are kept until you erase them.`),
    listOf(gallery, { in_use: false }, remark),
  );
  view.classList.add("remarked");
  return view;
}

export function classSection(gallery, { label, total, in_use }) {
  const { edits } = gallery;
  const about =
    counted(in_use, "sample") + (total > in_use ? `, and ${whole(total - in_use)} not in use` : "");
  const actions = edits &&
    label !== null && [
      button("Rename", () => edits.renameClass(label), { "aria-label": `Rename ${label}` }),
      button("Remove", () => edits.removeClass(label), {
        "aria-label": `Remove ${label}`,
        class: "danger",
      }),
    ];
  const view = section(String(label ?? "Normal"), about, actions, listOf(gallery, { label }));
  view.classList.toggle("small", total <= MOST_IN_SMALL_CLASS && !gallery.model.isTable);
  return view;
}

/** A face that is like no enrolled person can still be nearest to its own label. */
function like(label, predicted) {
  return predicted === label ? "nobody known" : String(predicted);
}
