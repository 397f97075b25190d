// The changes that can be made to a model's samples and classes. Each is a job.

import { modelPath, withQuery } from "../service/api.js";
import { runJob } from "../service/jobs.js";
import { ask, confirmErasing } from "../ui/dialogs.js";
import { hint } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { askForLabel } from "../ui/labels.js";

// The ids of samples to erase go into the address, which servers and proxies keep short.
const MOST_ERASED_AT_ONCE = 500;

/** labels(): every class that has samples. status: where a failure is shown. */
export function editsOf(name, labels, status) {
  const run = (method, path, json, title, outcome) =>
    runJob(
      status,
      method,
      path,
      { json },
      {
        title,
        done: () => outcome,
        retry: (mended) => run(method, path, json && { ...json, ...mended }, title, outcome),
      },
    );
  const patch = (ids, change, title, outcome) =>
    run("PATCH", modelPath(name, "samples"), { ids, ...change }, title, outcome);
  const some = (ids) => counted(ids.length, "sample");
  // In a path, a browser would take the classes . and .. for steps.
  const classPath = (label) => withQuery(modelPath(name, "classes"), { label });

  return {
    relabel: (ids, label) =>
      patch(ids, { label }, `Relabelling ${some(ids)}`, `Moved ${some(ids)} to ${label}.`),
    setAside: (ids) =>
      patch(ids, { in_use: false }, `Setting ${some(ids)} aside`, `Set ${some(ids)} aside.`),
    bringBack: (ids) =>
      patch(ids, { in_use: true }, `Bringing ${some(ids)} back`, `Brought ${some(ids)} back.`),

    async askToRelabel(ids) {
      const label = await askForLabel(`Relabel ${some(ids)}`, "Relabel", labels());
      return label !== null && this.relabel(ids, label);
    },

    async erase(ids) {
      const consequence = "Every version that was trained on them is erased too.";
      if (!(await confirmErasing(`Erase ${some(ids)}?`, consequence))) return false;
      for (let first = 0; first < ids.length; first += MOST_ERASED_AT_ONCE) {
        const id = ids.slice(first, first + MOST_ERASED_AT_ONCE);
        const path = withQuery(modelPath(name, "samples"), { id });
        if (!(await run("DELETE", path, undefined, `Erasing ${some(id)}`, `Erased ${some(id)}.`)))
          return false;
      }
      return true;
    },

    async renameClass(old) {
      const others = labels().filter((label) => label !== old);
      const explanation = "Give it the name of another class to merge the two.";
      const label = await askForLabel(`Rename ${old}`, "Rename", others, {
        value: String(old),
        explanation,
      });
      if (label === null || label === String(old)) return false;
      const merges = others.includes(label);
      const caution = hint(`All the samples of ${old} become samples of ${label}.`);
      if (merges && !(await ask(`Merge ${old} into ${label}?`, [{ text: "Merge" }], caution)))
        return false;
      const outcome = merges ? `Merged ${old} into ${label}.` : `Renamed ${old} to ${label}.`;
      return run("PATCH", classPath(old), { label }, `Renaming ${old}`, outcome);
    },

    async removeClass(label) {
      const consequence = "Its samples are erased, with every version that was trained on them.";
      if (!(await confirmErasing(`Remove ${label}?`, consequence))) return false;
      return run("DELETE", classPath(label), undefined, `Removing ${label}`, `Removed ${label}.`);
    },
  };
}
