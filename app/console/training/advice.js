// What is worth mending in a set of classes, before training or after.

import { counted, listed } from "../ui/format.js";
import { lookAlikes } from "../ui/labels.js";

const FEWEST_NORMAL = 4;

/** Sentences. classes: [{label, count}]; a one-class set has a single entry. */
export function adviceOn(classes) {
  const spellings = lookAlikes(classes.map(({ label }) => label)).map(
    (labels) => `${listed(labels)} differ only in capitals or spaces, and are separate classes.`,
  );
  return [...spellings, ...scarcityOf(classes)];
}

function scarcityOf(classes) {
  if (classes.length === 1) {
    const [{ count }] = classes;
    const fact = `There ${count === 1 ? "is" : "are"} only ${counted(count, "sample")}`;
    return count < FEWEST_NORMAL
      ? [`${fact}, too few to tell how normal ones vary. Add more: five or more work well.`]
      : [];
  }
  const lone = classes.filter(({ count }) => count === 1).map(({ label }) => label);
  if (!lone.length) return [];
  const fact = `${listed(lone)} ${lone.length === 1 ? "has" : "have"} only one sample`;
  return [`${fact}, so none is left to test with. Add more: five a class work well.`];
}
