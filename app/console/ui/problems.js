// What went wrong, with the controls that mend it.

import { button, div, fill, html, reveal, row } from "./dom.js";
import { control, controls, hasControl, titleOf, valuesIn } from "./fields.js";
import { fieldsNamed, plainWords, withoutRemedy } from "./wording.js";

const alert = (...children) => html("div", { class: "problem", role: "alert" }, children);

const paragraph = (message) => html("p", {}, plainWords(message));

/** retry(fields) is called with the fields that the user set to mend it. */
export function problem(error, retry) {
  const { message, field, choices, status } = error;
  if (!retry || error.needsNewFiles) return alert(paragraph(withoutRemedy(message)));
  if (field && choices?.length)
    return alert(paragraph(withoutRemedy(message)), picker(error, retry));
  const names =
    status === 422 ? [...new Set([field, ...fieldsNamed(message)])].filter(hasControl) : [];
  return alert(
    paragraph(message),
    retryForm(
      names.map((name) => control(name)),
      "Try again",
      retry,
    ),
  );
}

function picker({ field, choices }, retry) {
  if (choices.length === 1 && choices[0] === true) {
    return row(button(titleOf(field), () => retry({ [field]: "true" })));
  }
  const chooser = control(field, { choices, blank: "Choose…" });
  chooser.querySelector("select").required = true;
  return retryForm([chooser], "Continue", retry);
}

function retryForm(inputs, action, retry) {
  const onsubmit = (event) => {
    event.preventDefault();
    retry(valuesIn(form));
  };
  const submit = row(html("button", {}, action));
  const form = html("form", { onsubmit }, inputs.length > 0 && controls(inputs), submit);
  return form;
}

/** Show a problem where it can be seen, with the keyboard on its first control. */
export function showProblem(place, error, retry) {
  reveal(place, problem(error, retry));
  place.querySelector("select, input, button")?.focus({ preventScroll: true });
}

/** A place that shows `view` of what `load` resolves to, once it has. */
export function later(load, view) {
  const place = div("later");
  const attempt = () =>
    load()
      .then(view)
      .catch((error) => problem(error, attempt))
      .then((content) => fill(place, content));
  attempt();
  return place;
}
