// Names for models, and the question of what to do about one that is in use.

import { listAll } from "../service/api.js";
import { unfinishedJobs } from "../service/jobs.js";
import { ask } from "../ui/dialogs.js";
import { hint, textInput } from "../ui/dom.js";

const NAME_PATTERN = "[A-Za-z0-9]([A-Za-z0-9._\\-]{0,62}[A-Za-z0-9])?";
const NAME_RULE = "Letters, digits, . _ and -, with a letter or digit at each end.";

// With this header the service refuses a name that was taken while the upload was under way.
const ONLY_IF_NEW = { "If-None-Match": "*" };

export const isNameRefusal = ({ status }) => status === 412;

export function nameInput(value) {
  const input = textInput({ value, required: true, pattern: NAME_PATTERN, title: NAME_RULE });
  // A space is the commonest thing that a name cannot hold.
  input.oninput = () => {
    const caret = input.selectionStart;
    if (!input.value.includes(" ")) return;
    input.value = input.value.replaceAll(" ", "-");
    input.setSelectionRange(caret, caret);
  };
  return input;
}

/** A name like that of this file or folder that is not among those taken. */
export function freeName(path, takenNames) {
  const words = path
    .split(/[/.]/)[0]
    .slice(0, 40)
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .match(/[a-z0-9]+/gi);
  const stem = words?.join("-").toLowerCase() ?? "model";
  const taken = new Set(takenNames.map((name) => name.toLowerCase()));
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  return name;
}

/**
 * Resolves to {name, headers} for a request that makes a model, or to null if the user gives up.
 * wasRefused: the service has just said that the name is taken.
 */
export async function claimName(name, wasRefused = false) {
  const jobs = await unfinishedJobs();
  const models = await listAll("models");
  const taken = [...jobs.map(({ model }) => model), ...models.map((one) => one.name)];
  if (wasRefused) taken.push(name);
  const holder = taken.find((one) => one.toLowerCase() === name.toLowerCase());
  if (!holder) return { name, headers: ONLY_IF_NEW };
  const other = freeName(name, taken);
  const answer = await ask(
    `There is already a model called ${holder}`,
    [{ text: `Call this one ${other}` }, { text: "Replace it", danger: true }],
    hint(
      `If you replace it, programs that use ${holder} get their answers from the new model, ` +
        "which knows only these samples. To add to it, open it and go to Samples.",
    ),
  );
  if (!answer) return null;
  return answer === "Replace it" ? { name: holder } : { name: other, headers: ONLY_IF_NEW };
}
