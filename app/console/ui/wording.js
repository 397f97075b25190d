// The service's messages, which are written for programmers, in the console's words.

import { html } from "./dom.js";
import { hasControl, titleOf, wordsFor } from "./fields.js";

const QUOTED = /`([^`]*)`/g;
const SENTENCE_END = /(?<=\.) (?=[A-Z`])/;
const ADVICE_ON_ROUTES = /[:;,] [^:;]*\b(GET|POST|PUT|PATCH|DELETE) \/.*?\.(?= [A-Z]|$)/g;
const OTHER_NAMES = {
  is_anomaly: "a flag",
  anomaly_score: "the score",
  label: "the label",
  probability: "the probability",
  name: "The name",
  several_faces: "“Several faces”",
};

/** `rank=full` as ["rank", "full"]. */
const parsed = (quoted) => quoted.split(/=(.*)/s, 2);

const mentionsIn = (text) =>
  [...text.matchAll(QUOTED)].filter(([, quoted]) => hasControl(parsed(quoted)[0]));

/** The fields that a message names. */
export const fieldsNamed = (message) => [
  ...new Set(mentionsIn(message).map(([, quoted]) => parsed(quoted)[0])),
];

function inWords(quoted) {
  const [name, value] = parsed(quoted);
  if (hasControl(name)) return `“${titleOf(name)}${value ? `: ${wordsFor(name, value)}` : ""}”`;
  return Object.hasOwn(OTHER_NAMES, quoted) ? OTHER_NAMES[quoted] : html("code", {}, quoted);
}

/** As text and elements. A field goes by its control's title; a command or a setting is code. */
export const plainWords = (message) =>
  message
    .replace(ADVICE_ON_ROUTES, ".")
    .split(QUOTED)
    .map((part, position) => (position % 2 ? inWords(part) : part));

/** The facts alone, for where a picker takes the place of advice on fields, or no control is. */
export function withoutRemedy(message) {
  const factOf = (sentence, position) => {
    const breaks = [...sentence.matchAll(/[:;] /g)].map(({ index }) => index);
    const cuts = mentionsIn(sentence).map((mention) => breaks.findLast((at) => at < mention.index));
    const cut = cuts.find(Boolean);
    if (cut) return `${sentence.slice(0, cut)}.`;
    return cuts.length && position > 0 ? [] : sentence;
  };
  return message.split(SENTENCE_END).flatMap(factOf).join(" ");
}
