// The service's messages, which are written for programmers, in the console's words.

import { html } from "./dom.js";
import { titleOf, wordsFor } from "./fields.js";

const QUOTED = /`([^`]*)`/g;
const SETTING = /^([a-z][a-z_0-9]*)(?:=(.*))?$/s;
const ROUTE = /[:;,] [^:;]*\b(GET|POST|PUT|PATCH|DELETE) \/.*?\.(?= [A-Z]|$)/g;
// From the last colon or full stop before a field to the end of that sentence.
const REMEDY = /(: |\. )(?:(?!: |\. )[^`])*(?:`[^`]*`(?:(?!\. )[^`])*)+/g;
const ANSWER_MEMBERS = {
  is_anomaly: "a flag",
  anomaly_score: "the score",
  label: "the label",
  probability: "the probability",
};

const isField = (name) => name !== undefined && !Object.hasOwn(ANSWER_MEMBERS, name);

/** The fields that a message names. */
export function fieldsNamed(message) {
  const names = [...message.matchAll(QUOTED)].map(([, quoted]) => quoted.match(SETTING)?.[1]);
  return [...new Set(names.filter(isField))];
}

function inWords(quoted) {
  const [, name, value] = quoted.match(SETTING) ?? [];
  if (!name) return html("code", {}, quoted);
  if (!isField(name)) return ANSWER_MEMBERS[name];
  return `“${titleOf(name)}${value ? `: ${wordsFor(name, value)}` : ""}”`;
}

/** As text and elements: a field goes by the title of its control, and a command is code. */
export const plainWords = (message) =>
  message
    .replace(ROUTE, ".")
    .split(QUOTED)
    .map((part, position) => (position % 2 ? inWords(part) : part));

/** What is wrong, without the advice on fields that a picker replaces. */
export const withoutRemedy = (message) =>
  message.replace(REMEDY, (remedy) => (remedy.endsWith(".") ? "." : ""));
