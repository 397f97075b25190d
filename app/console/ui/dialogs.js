import { button, hint, html, row } from "./dom.js";

// A question is about the page on which it was asked.
addEventListener("hashchange", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
});

/**
 * Show a modal dialog. Resolves to the text of the action that was pressed, or to "".
 * actions: [{text, danger}]. Enter in a field presses the first.
 */
export function ask(title, actions, ...content) {
  const submit = ({ text, danger }, position) =>
    html("button", { value: text, class: danger ? "danger" : !position && "primary" }, text);
  const cancel = button(actions.length ? "Cancel" : "Close", () => dialog.close());
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close(event.submitter?.value);
  };
  const buttons = row(cancel, actions.map(submit));
  const form = html("form", { onsubmit }, html("h2", {}, title), content, buttons);
  const dialog = html("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

export const confirmErasing = (question, consequence) =>
  ask(question, [{ text: "Erase", danger: true }], hint(consequence, " This cannot be undone."));
