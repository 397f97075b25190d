// The page for someone whose key allows only prediction, and so cannot list the models.

import { termsOf } from "../models/model.js";
import { nameInput } from "../models/names.js";
import { askForKey } from "../service/keys.js";
import { button, div, field, html, notice, row } from "../ui/dom.js";
import { modelHash } from "../ui/navigation.js";
import { trialCard } from "./trial.js";

export function predictOnlyPage(reference, onNewKey) {
  const name = nameInput(reference?.split(":")[0]);
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = modelHash(name.value);
  };
  const changeKey = async () => (await askForKey(false)) && onNewKey();
  const terms = { ...termsOf({}), flagged: "Flagged" };
  return [
    html("h1", {}, reference ?? "Try a model"),
    notice(
      html(
        "p",
        {},
        "This key allows only predictions: you can try a model whose name you know, and compare " +
          "faces. Training, and seeing or changing models, need the main key.",
      ),
      row(button("Enter the main key", changeKey)),
    ),
    html(
      "form",
      { class: "card", onsubmit },
      div("start", field("Model", name), html("button", {}, "Open")),
    ),
    reference && trialCard({ name: name.value, reference, terms }),
  ];
}
