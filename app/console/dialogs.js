import { button, field, hint, html, row } from "./dom.js";

/** Show a modal dialog. Resolves to whether its submit button was pressed. */
export function ask(title, action, ...content) {
  const submit = html("button", { class: action.danger ? "danger" : "primary" }, action.text);
  const cancel = button("Cancel", () => dialog.close());
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  const form = html("form", { onsubmit }, html("h2", {}, title), content, row(cancel, submit));
  const dialog = html("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export const confirmErasing = (question, consequence) =>
  ask(question, { text: "Erase", danger: true }, hint(consequence, " This cannot be undone."));

/** Resolves to the key, or to null if the user gives up. */
export async function askForKey(wasWrong) {
  const input = html("input", { type: "password", required: true, pattern: "[ -~]+" });
  const given = await ask(
    "This service needs its API key",
    { text: "Continue" },
    wasWrong && html("p", { class: "problem", role: "alert" }, "That key was not accepted."),
    hint("It is TENSORMACHINES_API_KEY if that is set, or else the key shown at start-up."),
    field("API key", input),
  );
  return given ? input.value.trim() : null;
}
