// The API key, which is kept until the tab is closed.

import { ask } from "../ui/dialogs.js";
import { field, hint, html } from "../ui/dom.js";

const STORED_AS = "tensormachines-key";
let asking = null;

export const storedKey = () => sessionStorage.getItem(STORED_AS);

/** Resolves to whether there is a key to try other than the one that was refused. */
export async function renewKey(refused) {
  if (storedKey() !== refused) return true;
  asking ??= askForKey(Boolean(refused)).finally(() => (asking = null));
  return asking;
}

/** Resolves to whether one was given. */
export async function askForKey(wasWrong) {
  const input = html("input", { type: "password", required: true, pattern: "[ -~]+" });
  const given = await ask(
    "This service needs its API key",
    [{ text: "Continue" }],
    wasWrong && html("p", { class: "problem", role: "alert" }, "That key was not accepted."),
    hint("To see it, run ", html("code", {}, "tensormachines key"), " where the service runs."),
    field("API key", input),
  );
  if (given) sessionStorage.setItem(STORED_AS, input.value.trim());
  return Boolean(given);
}
