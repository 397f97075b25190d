// What deserves attention in a report.

import { adviceOn } from "../training/advice.js";
import { html, notice } from "../ui/dom.js";
import { counted, listed } from "../ui/format.js";
import { modelHash } from "../ui/navigation.js";
import { showsNoFace } from "../ui/skipped.js";
import { plainWords } from "../ui/wording.js";

/** Such as that a network could not be had. These come before all else. */
export const warnings = ({ report }) =>
  (report.warnings ?? []).map((warning) => notice(plainWords(warning)));

export function advice({ report, reference }) {
  const { suspects, classes, class_counts, n_samples, skipped } = report;
  const counts = classes.map((label, index) => ({ label, count: class_counts[index] }));
  const toSamples = (words, link) =>
    notice(words, " ", html("a", { href: modelHash(reference, "samples") }, link));
  const faceless = skipped.filter(showsNoFace).map(({ source }) => source);
  const fault = classes.length ? "mislabelled" : "faulty";
  return [
    adviceOn(counts.length ? counts : [{ count: n_samples }]).map((sentence) =>
      toSamples(sentence, "Go to the samples"),
    ),
    suspects.length > 0 &&
      toSamples(`${counted(suspects.length, "suspect sample")} may be ${fault}.`, "Review"),
    faceless.length > 0 && toSamples(`No face was found in ${listed(faceless, 3)}.`, "Review"),
  ];
}
