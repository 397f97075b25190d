// A model as the pages use it.

import { call, modelPath } from "../service/api.js";

// What a sample past the threshold is, what the others are, and what each kind is called.
const TERMS = {
  people: { flagged: "Unknown", passed: "Recognised", good: "known people", bad: "strangers" },
  classes: { flagged: "Unknown", passed: "Known", good: "known samples", bad: "strangers" },
  normal: { flagged: "Anomaly", passed: "Normal", good: "good samples", bad: "faulty samples" },
};

export function termsOf({ classes = [], report }) {
  if (report?.params.features !== "face") return classes.length ? TERMS.classes : TERMS.normal;
  return { ...TERMS.people, passed: report.normal ?? TERMS.people.passed };
}

/** Resolves to the API's model, with how to refer to it and what kind it is. */
export async function loadModel(reference) {
  const model = await call("GET", modelPath(reference));
  const { name, version, current, report } = model;
  const pinned = `${name}:${version}`;
  const isTable = report.params.shape.length === 1;
  let columns;
  return {
    ...model,
    pinned,
    reference: current ? name : pinned,
    isTable,
    hasFaces: report.crop === "face",
    terms: termsOf(model),
    /** Resolves to [column, category or null] for each number of a row. */
    columns: async () => (columns ??= (await call("GET", modelPath(pinned, "columns"))).columns),
  };
}
