// The dialogs in which photos are taken.

import { Camera } from "./camera.js";
import { ask } from "./dialogs.js";
import { button, div, html, row } from "./dom.js";
import { counted } from "./format.js";
import { showProblem } from "./problems.js";
import { Tray } from "./tray.js";

const RECORDING_MS = 400;

/** A button that hands photos to `onFiles`: one, or with `several` as many as the user likes. */
export function webcamButton(text, onFiles, { several = false } = {}) {
  const status = div();
  const open = async () => {
    status.replaceChildren();
    const camera = await Camera.open().catch((error) => showProblem(status, error));
    if (!camera) return;
    // The user may have left while the browser asked for permission.
    if (!status.isConnected) return camera.close();
    const photos = await (several ? takeSeveral : takeOne)(camera).finally(() => camera.close());
    if (photos.length) onFiles(photos);
  };
  return [button(text, open), status];
}

async function takeOne(camera) {
  const asked = ask("Webcam", [{ text: "Take photo" }], camera.video, row(camera.switchButton));
  camera.video.closest("dialog").querySelector(".primary").focus();
  return (await asked) ? [camera.photo()] : [];
}

async function takeSeveral(camera) {
  const advice = "Take five or more, and move a little between them.";
  const tally = html("p", { class: "hint", role: "status" }, advice);
  const tray = new Tray(({ length }) => {
    tally.textContent = length ? `${counted(length, "photo")} so far.` : advice;
  });
  let timer;
  const take = () => tray.add([camera.photo()]);
  const record = button("Record", () => {
    timer = timer ? clearInterval(timer) : setInterval(take, RECORDING_MS);
    record.textContent = timer ? "Stop" : "Record";
  });
  const shutter = button("Take photo", take, { autofocus: true });
  const buttons = row(shutter, record, camera.switchButton, tally);
  const kept = await ask("Webcam", [{ text: "Use these" }], camera.video, buttons, tray.element);
  clearInterval(timer);
  return kept ? tray.files : [];
}
