// Typing a label, and catching one that is a known class in another spelling.

import { ask } from "./dialogs.js";
import { field, fill, hint, html, textInput } from "./dom.js";

let lists = 0;

const spellingOf = (label) =>
  String(label).normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();

/** Groups of labels that differ only in capitals or spaces. */
export const lookAlikes = (labels) =>
  [...Map.groupBy(labels, spellingOf).values()].filter(({ length }) => length > 1);

/** Returns {element, input, suggest(classes)}: a field that suggests the known classes. */
export function labelField(title, classes, attributes = {}) {
  const list = html("datalist", { id: `classes-${++lists}` });
  const input = textInput({ list: list.id, placeholder: "New or known", ...attributes });
  const suggest = (labels) =>
    fill(
      list,
      labels.map((label) => html("option", { value: String(label) })),
    );
  suggest(classes);
  return { input, suggest, element: [field(title, input), list] };
}

/** Resolves to the label that the user means by what they typed, or to null if they give up. */
export async function meantLabel(typed, classes) {
  const same = classes.find((label) => String(label) === typed);
  const alike = classes.find((label) => spellingOf(label) === spellingOf(typed));
  if (same !== undefined || alike === undefined) return same ?? typed;
  const [known, fresh] = [`Use ${alike}`, `Make a new class ${typed}`];
  const answer = await ask(
    `Do you mean ${alike}?`,
    [{ text: known }, { text: fresh }],
    hint(`There is already a class ${alike}, and ${typed} would be a separate one.`),
  );
  return answer ? (answer === known ? alike : typed) : null;
}

/** Resolves to a label, or to null. */
export async function askForLabel(title, action, classes, { value, explanation } = {}) {
  const { input, element } = labelField("Label", classes, {
    value,
    required: true,
    pattern: ".*\\S.*",
  });
  const given = await ask(title, [{ text: action }], explanation && hint(explanation), element);
  return given ? meantLabel(input.value.trim(), classes) : null;
}
