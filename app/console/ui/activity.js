// The strip above every page, with the jobs under way and how they ended.

import { button, div, fill, html } from "./dom.js";
import { capitalised } from "./format.js";

const MOST_NEWS = 2;
const strip = document.querySelector("#activity");

// What scrolls into view must come out from under the strip.
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--activity", `${strip.offsetHeight}px`);
}).observe(strip);

/** Returns {show(stage, share), remove()}. */
export function showProgress(title, onCancel) {
  const heading = html("b", {}, title);
  const stage = html("span", { class: "hint", role: "status" });
  const bar = html("progress", { max: 1, value: 0, "aria-label": "Progress" });
  const entry = div("entry", div(null, heading, " ", stage), button("Cancel", onCancel), bar);
  strip.append(entry);
  return {
    show(text, share = bar.value) {
      if (stage.textContent !== capitalised(text)) fill(stage, capitalised(text));
      bar.value = share;
    },
    remove: () => entry.remove(),
  };
}

/** A failure stays until it is dismissed. Other news gives way to later news. */
export function showOutcome(content, { failed = false, onDismiss } = {}) {
  const dismiss = () => {
    entry.remove();
    onDismiss?.();
    document.querySelector("main").focus({ preventScroll: true });
  };
  const words = html("div", { role: failed ? "alert" : "status" }, content);
  const entry = div(failed ? "entry failed" : "entry news", words, button("Dismiss", dismiss));
  strip.append(entry);
  for (const old of [...strip.querySelectorAll(".news")].slice(0, -MOST_NEWS)) old.remove();
}

export function clearNews() {
  for (const entry of strip.querySelectorAll(".news")) entry.remove();
}
