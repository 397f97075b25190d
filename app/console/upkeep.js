// Keeping a model up: its classes and its versions.

import { act, modelPath } from "./api.js";
import { confirmErasing } from "./dialogs.js";
import { button, card, field, fill, hint, html, percent, problem, row, table } from "./dom.js";
import { dropZone, picker } from "./files.js";
import { announce, modelHash, runJob } from "./jobs.js";
import { takePhotos } from "./webcam.js";

const MOMENT = { dateStyle: "medium", timeStyle: "short" };

export function classesCard({ name, classes }) {
  const status = html("div");
  const label = html("input", { autocomplete: "off", placeholder: "New or known" });
  const add = async (pending) => {
    try {
      const files = await pending;
      if (!files.length) return;
      // Quoted, a name with a comma stays one label.
      const typed = label.value.trim();
      const fields = typed
        ? { labels: /^[\w ]+$/.test(typed) ? typed : JSON.stringify(typed) }
        : {};
      if (await runJob(status, "POST", modelPath(name, "samples"), { files, fields })) return;
      status.append(button("Try again", () => add(files)));
    } catch (error) {
      fill(status, problem(error));
    }
  };
  const remove = async (doomed) => {
    const consequence = "Its samples are erased, with every version that was trained on them.";
    if (!(await confirmErasing(`Remove ${doomed}?`, consequence))) return;
    await runJob(status, "DELETE", modelPath(name, "classes", doomed));
  };
  const chip = (one) =>
    html(
      "li",
      {},
      String(one),
      button("×", () => remove(one), { "aria-label": `Remove ${one}` }),
    );
  const zone = dropZone(
    "Drop the new samples here",
    add,
    picker("Choose samples", add),
    button("Take photos", () => add(takePhotos({ several: true }))),
  );
  if (!classes.length) return card("Add normal samples", zone, status);
  const chips = html("ul", { class: "chips", "aria-label": "Classes" }, classes.map(chip));
  return card("Add a person or class", field("Label", label), zone, status, chips);
}

export function versionsCard({ name, versions }) {
  const status = html("div");
  const change = (hash, ...request) =>
    act(...request).then(
      () => announce(status, hash),
      (error) => fill(status, problem(error)),
    );
  const serve = (version) =>
    change(modelHash(name), "PUT", modelPath(name, "current"), { json: { version } });
  const erase = async () => {
    const consequence = "Every version is erased, with its training samples.";
    if (await confirmErasing(`Delete ${name}?`, consequence))
      change("#/", "DELETE", modelPath(name));
  };
  const rows = versions
    .toReversed()
    .map(({ version, created, n_samples, accuracy, current }) => [
      [
        html("a", { href: modelHash(`${name}:${version}`) }, `v${version} `),
        html("small", {}, new Date(created).toLocaleString([], MOMENT)),
      ],
      n_samples,
      percent(accuracy),
      current
        ? html("span", { class: "badge" }, "served")
        : button("Serve", () => serve(version), { "aria-label": `Serve version ${version}` }),
    ]);
  return card(
    "Versions",
    hint("Serve an older version to roll back. New samples are added to the served one."),
    table(["Version", "Samples", "Accuracy", "State"], rows),
    row(button("Delete model", erase, { class: "danger" })),
    status,
  );
}
