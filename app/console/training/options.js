// The training options that most users never need.

import { field, folded, textInput } from "../ui/dom.js";
import { control, controls, valuesIn } from "../ui/fields.js";

const COMMON = ["algorithm", "features", "rank", "false_alarm_rate"];

export const withoutBlanks = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));

/** Returns {element, fields(), take(fields)}. more: fields to offer beside the common ones. */
export function optionsForm(...more) {
  const other = textInput({ placeholder: "such as seed=2" });
  const named = controls(
    [...COMMON, ...more].map((name) => control(name)),
    field("Other options", other),
  );
  const typed = () =>
    other.value
      .split(/\s+(?=\w+=)/)
      .map((pair) => pair.trim().split(/=(.*)/, 2))
      .filter(([name]) => name)
      .map(([name, value]) => [name, value ?? "true"]);
  return {
    element: folded("More options", named),
    fields: () => withoutBlanks({ ...valuesIn(named), ...Object.fromEntries(typed()) }),
    /** Set fields that were settled elsewhere. A blank one is cleared. */
    take(fields) {
      const rest = Object.fromEntries(typed());
      for (const [name, value] of Object.entries(fields)) {
        const input = named.querySelector(`[name=${name}]`);
        if (input) input.value = value;
        if (input) delete rest[name];
        else rest[name] = value;
      }
      const pairs = Object.entries(withoutBlanks(rest));
      other.value = pairs.map((pair) => pair.join("=")).join(" ");
    },
  };
}
