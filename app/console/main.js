// The list of models, and the view that the address asks for.

import { call, modelPath } from "./api.js";
import { button, counted, fill, hint, html, percent, problem } from "./dom.js";
import { modelHash } from "./jobs.js";
import { detailsCard, headline, reportCards } from "./report.js";
import { trainView } from "./train.js";
import { trialCard } from "./trial.js";
import { classesCard, versionsCard } from "./upkeep.js";

const main = document.querySelector("main");
let latest = 0;

const shownReference = () => location.hash.match(/^#\/models\/(.+)/)?.[1];

async function listModels() {
  const models = [];
  for (let total = Infinity; models.length < total;) {
    const page = await call("GET", `models?limit=1000&offset=${models.length}`);
    models.push(...page.models);
    total = page.models.length && page.total;
  }
  fill(document.querySelector("#models"), models.map(modelLink));
  return models;
}

function modelLink({ name, n_classes, accuracy }) {
  const classes = n_classes ? counted(n_classes, "class", "classes") : "one class";
  const summary = accuracy == null ? classes : `${classes} · ${percent(accuracy)}`;
  const current = shownReference()?.split(":")[0] === name && "page";
  const attributes = { href: modelHash(name), "aria-current": current };
  return html("li", {}, html("a", attributes, name, html("small", {}, summary)));
}

function modelView(model) {
  const { name, version, current, algorithm, sample_shape, report } = model;
  const state = html("span", { class: "badge" }, `v${version}${current ? "" : ", not served"}`);
  const cropped = report.crop === "face" ? ", cropped to the face" : "";
  return [
    html("h1", {}, name, " ", state),
    hint(`${algorithm.toUpperCase()} on samples of ${sample_shape.join(" × ")}${cropped}`),
    headline(report),
    trialCard(model),
    reportCards(model),
    html("div", { class: "grid" }, current && classesCard(model), versionsCard(model)),
    detailsCard(report),
  ];
}

async function viewFor(reference) {
  const models = await listModels();
  if (!reference) return trainView(models.map(({ name }) => name));
  return modelView(await call("GET", modelPath(reference)));
}

async function render() {
  const turn = ++latest;
  const view = await viewFor(shownReference()).catch((error) => [
    problem(error),
    button("Try again", render),
  ]);
  if (turn !== latest) return;
  fill(main, view);
  // The control that had the focus may be gone, and the keyboard needs somewhere to go on from.
  if (turn > 1) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", render);
addEventListener("models-changed", ({ detail: hash }) => {
  if (!hash) listModels();
  else if (hash === location.hash) render();
  else location.hash = hash;
});
render();
