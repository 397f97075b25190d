// Trying a model on pictures: the answer, and a heat map of what drove it.

import { act, call } from "./api.js";
import { button, card, fill, hint, html, percent, picture, problem, rounded } from "./dom.js";
import { dropZone, example, picker } from "./files.js";
import { takePhotos } from "./webcam.js";

const MOST_SHOWN = 60;
const MOST_EXPLAINED = 12;
const MAP_SIDE = 480;

export function trialCard(model) {
  const results = html("div", { class: "answers", "aria-live": "polite" });
  const attempt = async (pending) => {
    // An element of its own, so that a slow answer cannot replace a later one.
    const place = html("div", {}, hint("Looking…"));
    try {
      const files = await pending;
      if (!files.length) return;
      fill(results, place);
      await showAnswers(place, model, files);
    } catch (error) {
      fill(results, problem(error));
    }
  };
  const zone = dropZone(
    "Drop a photo or other samples here",
    attempt,
    picker("Choose a photo", attempt),
    button("Use the webcam", () => attempt(takePhotos())),
  );
  const inputs = html("div", {}, zone, knowsDigits(model) && digitButtons(attempt));
  fill(results, hint("The answer appears here, with a heat map of what drove it."));
  return card("Try it", html("div", { class: "trial" }, inputs, results));
}

const knowsDigits = ({ classes, sample_shape }) =>
  classes.join("") === "0123456789" && sample_shape.join() === "8,8";

function digitButtons(attempt) {
  const buttons = [..."0123456789"].map((digit) => {
    const name = `digit-${digit}.png`;
    const image = html("img", { src: `console/${name}`, alt: `An unseen ${digit}` });
    return button(image, () => attempt(Promise.all([example(name)])));
  });
  return [hint("Or pick a digit that it has not seen:"), html("div", { class: "digits" }, buttons)];
}

async function showAnswers(place, model, files) {
  const reference = model.current ? model.name : `${model.name}:${model.version}`;
  const top = model.classes.length ? "&top_k=3" : "";
  const { version, predictions } = await act("POST", `predict?model=${reference}${top}`, { files });
  const shown = predictions.slice(0, MOST_SHOWN);
  const views = shown.map(answerView);
  const more = predictions.length - shown.length;
  fill(place, views, more > 0 && hint(`And ${more} more, which the curl command lists.`));

  for (const [position, answer] of shown.slice(0, MOST_EXPLAINED).entries()) {
    const sent = files.filter(({ name }) => name === answer.source);
    const siblings = predictions.filter(({ source }) => source === answer.source);
    if (sent.length !== 1 || siblings.some(({ index }) => index !== answer.index)) continue;
    const pictures = views[position].querySelector(".pictures");
    pictures.append(inputFigure(sent[0].file, answer.box));
    if (answer.error || !place.isConnected) continue;
    const query = new URLSearchParams({
      model: `${model.name}:${version}`,
      face: siblings.indexOf(answer),
      max_side: MAP_SIDE,
      ...(answer.is_anomaly && { target: "anomaly" }),
    });
    const map = await call("POST", `explain?${query}`, { files: sent, accept: "image/png" });
    const caption = answer.is_anomaly ? "What is strange" : "What drove it";
    pictures.append(figure(picture(map, "Heat map"), caption));
  }
}

const figure = (content, caption) =>
  html("figure", {}, html("div", { class: "frame" }, content), html("figcaption", {}, caption));

function inputFigure(file, box) {
  const image = picture(file, "The picture that was sent");
  if (!box) return figure(image, "Input");
  const outline = html("div", { class: "outline" });
  image.addEventListener("load", () => {
    const [across, down] = [image.naturalWidth, image.naturalHeight];
    for (const [side, whole] of Object.entries({
      left: across,
      width: across,
      top: down,
      height: down,
    })) {
      outline.style[side] = percent(box[side] / whole);
    }
  });
  return figure([image, outline], "Input");
}

function answerView(answer) {
  const source = hint(answer.source ?? `Sample ${answer.index}`);
  const text = html(
    "div",
    {},
    answer.error ? problem({ message: answer.error }) : verdict(answer),
    source,
  );
  return html("article", { class: "answer" }, html("div", { class: "pictures" }), text);
}

function verdict({ label, probability, is_anomaly, anomaly_score, top = [] }) {
  const score = hint(`Anomaly score ${rounded(anomaly_score)}`);
  const heading = (...words) => html("h3", { class: is_anomaly ? "strange" : null }, words);
  if (label === null) return [heading(is_anomaly ? "Anomaly" : "Normal"), score];
  const bars = top.map((one) => [
    html("span", {}, String(one.label)),
    html("meter", { value: one.probability, "aria-label": `Probability of ${one.label}` }),
    html("span", {}, percent(one.probability)),
  ]);
  return [
    is_anomaly
      ? heading("Unknown", html("small", {}, ` nearest: ${label}`))
      : heading(String(label), html("small", {}, ` ${percent(probability)}`)),
    html("div", { class: "bars" }, bars),
    score,
  ];
}
