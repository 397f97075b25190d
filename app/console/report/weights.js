// The columns of a table that count most, as bars.

import { div, html } from "../ui/dom.js";

const MOST_SHOWN = 6;

export function weightBars(names, weights) {
  const largest = names
    .map((name, index) => ({ name, weight: weights[index] }))
    .sort((one, other) => Math.abs(other.weight) - Math.abs(one.weight))
    .slice(0, MOST_SHOWN);
  const bar = ({ name, weight }) => {
    const value = Math.abs(weight / largest[0].weight) || 0;
    const attributes = { value, class: weight < 0 && "against", "aria-label": `Weight of ${name}` };
    return [
      html("span", {}, name),
      html("meter", attributes),
      html("span", {}, weight < 0 ? "−" : "+"),
    ];
  };
  return div("bars", largest.map(bar));
}
