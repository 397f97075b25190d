// What a job does and did, in words.

import { html } from "../ui/dom.js";
import { modelHash } from "../ui/navigation.js";

const DOING = {
  train: "Training",
  retrain: "Retraining",
  import: "Importing",
  add_samples: "Adding samples to",
  remove_class: "Removing a class from",
};

export const titleOf = ({ kind, model }) => `${DOING[kind] ?? "Updating"} ${model}`;

export function outcomeOf(job) {
  if (job.status === "cancelled") return `${titleOf(job)} was cancelled.`;
  const link = html("a", { href: modelHash(job.model) }, job.model);
  return [link, job.kind === "train" ? " is trained." : " is up to date."];
}
