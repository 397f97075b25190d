// A model's page, with its tabs.

import { trialCard } from "../answers/trial.js";
import { confusionCard } from "../report/confusion.js";
import { detailsCard } from "../report/details.js";
import { headline } from "../report/headline.js";
import { advice, warnings } from "../report/notices.js";
import { planesCard } from "../report/planes.js";
import { samplesTab } from "../samples/tab.js";
import { thresholdTab } from "../threshold/tab.js";
import { badge, div, fill, hint, html, notice } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { modelHash } from "../ui/navigation.js";
import { problem } from "../ui/problems.js";
import { loadModel } from "./model.js";
import { versionsTab } from "./versions.js";

const TABS = {
  "": ["Overview", overviewTab],
  samples: ["Samples", samplesTab],
  threshold: ["Threshold", thresholdTab],
  versions: ["Versions", versionsTab],
};

export async function modelPage(reference, tab = "") {
  const [top, body] = [div("stack"), div("stack")];
  const shown = Object.hasOwn(TABS, tab) ? tab : "";
  const show = async () => {
    const model = await loadModel(reference);
    fill(top, heading(model, shown));
    // A tab that holds the user's work takes in the new version itself, and cancels this event.
    const news = new CustomEvent("version", { detail: model, cancelable: true });
    if (body.firstChild?.dispatchEvent(news) !== false) fill(body, await TABS[shown][1](model));
  };
  await show();
  top.addEventListener("stale", ({ detail: name }) => {
    if (name === reference.split(":")[0]) show().catch((error) => fill(body, problem(error)));
  });
  return [top, body];
}

function heading(model, shown) {
  const { name, version, current, reference } = model;
  const link = ([tab, [title]]) =>
    html("a", { href: modelHash(reference, tab), "aria-current": tab === shown && "page" }, title);
  const served = html("a", { href: modelHash(name, shown) }, "Open the one that is");
  return [
    html("h1", {}, name, " ", badge(`v${version}`)),
    hint(purposeOf(model)),
    !current && notice("This version is not being served. ", served, "."),
    html("nav", { class: "tabs", "aria-label": "Sections" }, Object.entries(TABS).map(link)),
  ];
}

function purposeOf({ classes, report, isTable, sample_shape }) {
  const { normal, params } = report;
  if (params.features === "face") {
    return `Recognises ${classes.length ? counted(classes.length, "person", "people") : (normal ?? "one person")}.`;
  }
  const samples = isTable ? "rows" : sample_shape.length > 3 ? "samples" : "pictures";
  if (classes.length)
    return `Sorts ${samples} into ${counted(classes.length, "class", "classes")}.`;
  if (normal == null) return `Flags ${samples} that are unlike the normal ones it was trained on.`;
  return [
    `Flags ${samples} that are unlike the normal class, `,
    html("b", {}, String(normal)),
    ".",
  ];
}

async function overviewTab(model) {
  const { report } = model;
  return [
    warnings(model),
    advice(model),
    await headline(model),
    trialCard(model),
    confusionCard(report),
    planesCard(model),
    detailsCard(report),
  ];
}
