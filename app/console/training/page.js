// Training a model: choose or capture samples, see what was understood, name it, start.

import { importButton } from "../models/transfer.js";
import { claimName, freeName, isNameRefusal, nameInput } from "../models/names.js";
import { runJob } from "../service/jobs.js";
import { button, div, field, fill, hint, html } from "../ui/dom.js";
import { modelHash } from "../ui/navigation.js";
import { showProblem } from "../ui/problems.js";
import { classByClass } from "./class-by-class.js";
import { fromFiles } from "./from-files.js";
import { optionsForm, withoutBlanks } from "./options.js";

// The page outlives a visit to another, since photos from the webcam are nowhere else.
let draft = null;
let takenNames = [];

addEventListener("beforeunload", (event) => {
  if (draft?.files().some(({ captured }) => captured)) event.preventDefault();
});

export function trainingPage(models) {
  takenNames = models.map(({ name }) => name);
  draft ??= newDraft();
  return draft.page;
}

function newDraft() {
  const name = nameInput();
  const suggest = (stem) => {
    // This changes what the field shows only until the user has typed in it.
    name.defaultValue = freeName(stem, takenNames);
    form.hidden = !source.upload().files.length;
    status.replaceChildren();
  };
  const sources = { "From files": fromFiles(suggest), "Class by class": classByClass(suggest) };
  let source = sources["From files"];
  const place = div(null, source.element);
  const tabs = Object.entries(sources).map(([title, one]) => {
    const show = ({ target }) => {
      for (const tab of tabs) tab.ariaPressed = tab === target;
      fill(place, (source = one).element);
      suggest(one.upload().files[0]?.name ?? "model");
    };
    return button(title, show, { "aria-pressed": String(one === source) });
  });

  const options = optionsForm("crop");
  const status = div();
  const submit = html("button", { class: "primary" }, "Start training");
  const train = async (wasRefused = false) => {
    const claim = await claimName(name.value, wasRefused);
    if (!claim) return false;
    name.value = claim.name;
    const upload = source.upload();
    const fields = withoutBlanks({ name: claim.name, ...upload.fields, ...options.fields() });
    let isTaken = false;
    const job = await runJob(
      status,
      "POST",
      "train",
      { files: upload.files, fields, headers: claim.headers },
      {
        title: `Training ${claim.name}`,
        next: () => modelHash(claim.name),
        retry: start,
        onRefusal: (error) => (isTaken = isNameRefusal(error)),
      },
    );
    return isTaken ? train(true) : job;
  };
  const start = async (mended = {}) => {
    if (place.inert || !source.isSettled()) return;
    options.take(mended);
    // Another model can be begun meanwhile. This draft comes back unless its training succeeds.
    [draft, place.inert, submit.ariaDisabled] = [null, true, true];
    const job = await train().catch((error) => showProblem(status, error, start));
    [place.inert, submit.ariaDisabled] = [false, null];
    if (!job && !draft?.files().length) draft = { page, files };
  };
  const onsubmit = (event) => {
    event.preventDefault();
    start();
  };
  const form = html(
    "form",
    { class: "card", hidden: true, onsubmit },
    html("h2", {}, "Name it and start"),
    div("start", field("Name", name), submit),
    options.element,
  );
  const importing = div();
  const page = [
    div("title", html("h1", {}, "Train a model"), importButton(importing)),
    hint("A few samples of each class are enough. Whatever you leave open is chosen for you."),
    importing,
    div("tabs", tabs),
    place,
    form,
    status,
  ];
  const files = () => Object.values(sources).flatMap((one) => one.upload().files);
  return { page, files };
}
