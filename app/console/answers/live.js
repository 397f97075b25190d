// Answers on the webcam's picture as it moves.

import { act, call, withQuery } from "../service/api.js";
import { Camera } from "../ui/camera.js";
import { button, div, fill, hint, html, row } from "../ui/dom.js";
import { outline } from "../ui/pictures.js";
import { problem } from "../ui/problems.js";
import { marksOf, scaleOf, scoreGauge, verdict } from "./verdict.js";

const PAUSE_MS = 120;
const PAUSE_AFTER_FAULT_MS = 1500;

/** Resolves to the view. The camera stops once that leaves the page. */
export async function liveView(model, { onStop, onPhoto }) {
  const camera = await Camera.open();
  const overlay = div("overlay");
  const words = div("stack", hint("Looking…"));
  const photo = button("Take photo", () => onPhoto([camera.photo()]));
  const buttons = row(photo, button("Stop", onStop), camera.switchButton);
  const stage = div("shown", div("frame live", camera.video, overlay));
  const view = html("article", { class: "answer" }, stage, div("words", words, buttons));

  const look = async (send) => {
    const files = [camera.photo()];
    const answer = await send("POST", withQuery("predict", { model: model.reference }), { files });
    const { videoWidth: width, videoHeight: height } = camera.video;
    const scale = scaleOf(answer.threshold, model);
    fill(
      overlay,
      marksOf(answer.predictions, model).map((mark) => outline(mark, { width, height })),
    );
    fill(
      words,
      answer.predictions.map((one) => [
        html("h3", {}, verdict(one, model)),
        scoreGauge(one, scale),
      ]),
    );
  };
  // One frame at a time, so that a slow service is never asked for more than it can do.
  const next = async (send) => {
    if (!view.isConnected) return camera.close();
    let pause = PAUSE_MS;
    try {
      if (!document.hidden) await look(send);
    } catch (error) {
      fill(overlay);
      fill(words, problem(error));
      if (error.status === 401) return camera.close();
      pause = PAUSE_AFTER_FAULT_MS;
    }
    setTimeout(next, pause, call);
  };
  setTimeout(next, PAUSE_MS, act);
  return view;
}
