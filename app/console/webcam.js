import { ask } from "./dialogs.js";
import { button, counted, hint, html, row } from "./dom.js";

let taken = 0;

/** Resolves to the photos taken: one, or with `several` as many as the user likes. */
export async function takePhotos({ several = false } = {}) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the webcam only on localhost or over HTTPS.");
  }
  const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error) => {
    throw new Error(`The webcam cannot be used: ${error.message}.`);
  });
  try {
    const video = html("video", { playsinline: true, "aria-label": "Webcam" });
    video.srcObject = stream;
    await video.play();
    return await (several ? takeSeveral(video) : takeOne(video));
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

async function takeOne(video) {
  return (await ask("Webcam", { text: "Take photo" }, video)) ? [await snapshot(video)] : [];
}

async function takeSeveral(video) {
  const photos = [];
  const tally = hint("Take five or so, turning the head a little between them.");
  const take = button("Take photo", () => {
    tally.textContent = `${counted(photos.push(snapshot(video)), "photo")} so far.`;
  });
  const kept = await ask("Webcam", { text: "Use these" }, video, row(take, tally));
  return kept ? Promise.all(photos) : [];
}

async function snapshot(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const name = `webcam-${++taken}.jpg`;
  return { name, file: await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 }) };
}
