// The list of models beside every page.

import { listAll } from "../service/api.js";
import { fill, html } from "../ui/dom.js";
import { counted, percent } from "../ui/format.js";
import { modelHash, shownSteps } from "../ui/navigation.js";

/** Resolves to the models. */
export async function listModels() {
  const models = await listAll("models");
  const list = document.querySelector("#models");
  fill(list, models.map(modelLink));
  // On a phone the list is a row that scrolls.
  list.scrollLeft = list.querySelector("[aria-current]")?.offsetLeft - list.offsetLeft || 0;
  return models;
}

function modelLink({ name, n_classes, accuracy }) {
  const classes = n_classes ? counted(n_classes, "class", "classes") : "one class";
  const summary = accuracy == null ? classes : `${classes} · ${percent(accuracy)}`;
  const current = shownSteps()[1]?.split(":")[0] === name && "page";
  const attributes = { href: modelHash(name), "aria-current": current };
  return html("li", {}, html("a", attributes, name, html("small", {}, summary)));
}
