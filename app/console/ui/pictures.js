// Pictures on the page, and boxes drawn over them.

import { call } from "../service/api.js";
import { div, fill, html, whenSeen } from "./dom.js";

const CUT_SIDE = 160;
const TINY_SIDE = 32;
const PICTURE_NAME = /\.(hei[cf]|tiff?|p[bgpn]m|jp2|avif)$/i;

/** Resolves to an image of a blob; rejects if the browser cannot show its format. */
export async function imageOf(blob, alt = "") {
  const image = html("img", { src: URL.createObjectURL(blob), alt });
  await new Promise((resolve, reject) => {
    image.onload = resolve;
    image.onerror = () => reject(new Error("The picture cannot be shown."));
  }).finally(() => URL.revokeObjectURL(image.src));
  image.classList.toggle("tiny", image.naturalWidth <= TINY_SIDE);
  return image;
}

export const blobOf = (base64) =>
  new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]);

/** A square that holds what `load` resolves to, from when it comes near the screen. */
export function thumbnail(load) {
  const place = div("thumbnail");
  const show = (content) => fill(place, content);
  return whenSeen(place, () => load().then(show, () => place.classList.add("missing")));
}

/** As {image, width, height}, with the size of the upright original, which boxes refer to. */
export async function pictureIn({ picture, width, height }, alt) {
  return { image: await imageOf(blobOf(picture), alt), width, height };
}

/** The same of a file. The service converts one that the browser cannot show. */
export async function pictureOf(sent) {
  try {
    const image = await imageOf(sent.file, sent.name);
    return { image, width: image.naturalWidth, height: image.naturalHeight };
  } catch (error) {
    if (!PICTURE_NAME.test(sent.name)) throw error;
    sent.preview ??= call("POST", "preview/samples?max_side=480", { files: [sent] });
    return pictureIn((await sent.preview).samples[0], sent.name);
  }
}

/** A box of a picture of this size, with the words to show on it. */
export function outline({ box, words, flagged, chosen }, { width, height }) {
  const element = div("outline", words && html("span", {}, words));
  element.classList.toggle("flagged", Boolean(flagged));
  element.classList.toggle("chosen", Boolean(chosen));
  const wholes = { left: width, width, top: height, height };
  for (const [side, whole] of Object.entries(wholes)) {
    element.style[side] = `${(100 * box[side]) / whole}%`;
  }
  return element;
}

/** marks: [{box, words, flagged, chosen}] */
export function framed({ image, width, height }, marks = []) {
  const outlines = marks.map((mark) => outline(mark, { width, height }));
  const frame = div("frame", image, outlines);
  frame.style.setProperty("--proportions", width / height);
  return frame;
}

/** The part of a picture that lies in a box. */
export function cutOut({ image, width }, box) {
  const scale = CUT_SIDE / Math.max(box.width, box.height);
  const canvas = html("canvas", { width: box.width * scale, height: box.height * scale });
  const source = [box.left, box.top, box.width, box.height].map(
    (edge) => (edge * image.naturalWidth) / width,
  );
  canvas.getContext("2d").drawImage(image, ...source, 0, 0, canvas.width, canvas.height);
  return canvas;
}

export const captioned = (content, ...caption) =>
  html("figure", {}, content, html("figcaption", {}, caption));
