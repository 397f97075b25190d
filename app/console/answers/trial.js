// Trying a model on files or on the webcam.

import { button, card, div, fill, hint, html, reveal } from "../ui/dom.js";
import { dropZone, example, picker } from "../ui/files.js";
import { showProblem } from "../ui/problems.js";
import { Batch } from "./batch.js";
import { liveView } from "./live.js";
import { resultsView } from "./results.js";

export function trialCard(model) {
  const results = div("results");
  const spoken = html("p", { class: "spoken", role: "status" });
  /** Each attempt has a place of its own, so that a slow one cannot replace a later one. */
  const attempt = async (work, retry) => {
    const place = div("stack", hint("Looking…"));
    reveal(results, place);
    try {
      reveal(place, await work());
      fill(spoken, (place.querySelector(".summary") ?? place.querySelector("h3"))?.textContent);
    } catch (error) {
      showProblem(place, error, retry);
    }
  };
  const answer = (files, fields = {}) =>
    attempt(
      async () => resultsView(await Batch.ask(model, await files, fields)),
      (mended) => answer(files, { ...fields, ...mended }),
    );
  const onStop = () => {
    fill(results);
    webcam.focus();
  };
  const watch = async () => {
    await attempt(() => liveView(model, { onStop, onPhoto: answer }));
    results.querySelector("button")?.focus({ preventScroll: true });
  };
  const webcam = button("Use the webcam", watch);
  const zone = model.isTable
    ? dropZone("Drop a table here", answer, picker("Choose a table", answer))
    : dropZone(
        "Drop photos, a folder or an archive here",
        answer,
        picker("Choose photos", answer),
        picker("Choose a folder", answer, { folder: true }),
        webcam,
      );
  return card(
    "Try it",
    div("trial", zone, knowsDigits(model) && digitButtons(answer)),
    results,
    spoken,
  );
}

const knowsDigits = ({ classes, sample_shape }) =>
  classes?.join("") === "0123456789" && sample_shape.join() === "8,8";

function digitButtons(answer) {
  const buttons = [..."0123456789"].map((digit) => {
    const name = `digit-${digit}.png`;
    const image = html("img", {
      src: `console/${name}`,
      alt: `An unseen ${digit}`,
    });
    return button(image, () => answer(Promise.all([example(name)])));
  });
  return div("stack", hint("Or pick a digit that it has not seen:"), div("digits", buttons));
}
