// The files that the service left out of an upload.

import { folded, table } from "./dom.js";
import { counted } from "./format.js";
import { plainWords, withoutRemedy } from "./wording.js";

const MOST_UNFOLDED = 5;

export const showsNoFace = ({ reason }) => reason.startsWith("No face");

/** skipped: [{source, reason}] */
export function skippedView(skipped = []) {
  if (!skipped.length) return null;
  const rows = skipped.map(({ source, reason }) => [source, plainWords(withoutRemedy(reason))]);
  const view = folded(`${counted(skipped.length, "file")} skipped`, table(["File", "Why"], rows));
  view.open = skipped.length <= MOST_UNFOLDED;
  return view;
}
