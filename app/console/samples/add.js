// Adding samples, a class or a person to a model.

import { modelPath } from "../service/api.js";
import { runJob } from "../service/jobs.js";
import { withoutBlanks } from "../training/options.js";
import { card, div, fill, html } from "../ui/dom.js";
import { formLabel } from "../ui/fields.js";
import { dropZone, picker } from "../ui/files.js";
import { counted, listed, whole } from "../ui/format.js";
import { labelField, lookAlikes, meantLabel } from "../ui/labels.js";
import { showProblem } from "../ui/problems.js";
import { showsNoFace } from "../ui/skipped.js";
import { Tray } from "../ui/tray.js";
import { webcamButton } from "../ui/webcam.js";

/** Returns {element, update(model, labels)}, since what is in the tray outlives a version. */
export function additionCard({ name, isTable, hasFaces }) {
  const status = div();
  const tray = new Tray(() => status.replaceChildren());
  const { input, element: labelling, suggest } = labelField("Label", []);
  const submit = html("button", { class: "primary" }, "Add");
  let labels = [];

  const start = async ({ labels: given, ...fields } = {}) => {
    if (submit.ariaDisabled) return;
    if (!tray.files.length)
      return showProblem(status, new Error("Choose the samples to add first."));
    input.value = given ?? (input.value || misspeltFolder(tray.files, labels));
    const label = input.value.trim() && (await meantLabel(input.value.trim(), labels));
    if (label === null) return;
    const { files } = tray;
    const request = {
      files,
      fields: withoutBlanks({ ...fields, labels: label !== "" ? formLabel(String(label)) : "" }),
    };
    const about = { label, isKnown: labels.includes(label), noun: hasFaces ? "photo" : "sample" };
    submit.ariaDisabled = true;
    const job = await runJob(status, "POST", modelPath(name, "samples"), request, {
      title: `Adding ${label === "" ? "samples" : label}`,
      done: (ended) => outcomeOf(ended, about),
      retry: (mended) => start({ ...fields, ...mended }),
    });
    submit.ariaDisabled = null;
    if (!job) return;
    tray.remove(files);
    input.value = "";
  };
  const onsubmit = (event) => {
    event.preventDefault();
    start();
  };
  const add = (files) => {
    tray.add(files);
    input.focus();
  };
  const zone = dropZone(
    "Drop the new samples here",
    add,
    picker("Choose samples", add),
    !isTable && picker("Choose a folder", add, { folder: true }),
    !isTable && webcamButton("Use the webcam", add, { several: true }),
  );
  const meaning = html("small");
  const form = html("form", { class: "stack", onsubmit }, div("start", labelling, submit), meaning);
  const title = hasFaces ? "Add a person or photos" : "Add a class or samples";
  return {
    element: card(title, div("trial", zone, form), tray.element, status),
    update({ classes }, known) {
      suggest((labels = known));
      const only = known.length === 1 ? `more of ${known[0]}` : "more normal samples";
      fill(
        meaning,
        classes.length
          ? "Leave it empty if folders or a table give the labels."
          : `Leave it empty to add ${only}.`,
      );
    },
  };
}

/** The files' folder, which would be their label, if it is a known class in another spelling. */
function misspeltFolder(files, labels) {
  const [folder, other] = new Set(files.map(({ name }) => name.split("/").at(-2)));
  const known = labels.map(String);
  const isMisspelt =
    folder &&
    !other &&
    !known.includes(folder) &&
    lookAlikes([...known, folder])
      .flat()
      .includes(folder);
  return isMisspelt ? folder : "";
}

/** Such as "Added zoe, 2 photos; 3 had no face." */
function outcomeOf({ samples, report }, { label, isKnown, noun }) {
  const { added = 0, no_face = 0, already_held = 0, relabelled = 0, brought_back = 0 } = samples;
  const learned = Math.max(0, added - no_face);
  const some = counted(learned, noun);
  const damaged = report.skipped.filter((one) => !showsNoFace(one));
  const clauses = [
    label === ""
      ? `Added ${some}`
      : isKnown || !learned
        ? `Added ${some} to ${label}`
        : `Added ${label}, ${some}`,
    no_face && `${whole(no_face)} had no face`,
    already_held && `${whole(already_held)} ${already_held === 1 ? "was" : "were"} there already`,
    relabelled && `${whole(relabelled)} that it already had got the new label`,
    brought_back && `${whole(brought_back)} came back into use`,
    damaged.length &&
      `skipped ${listed(
        damaged.map(({ source }) => source),
        3,
      )}`,
  ];
  return `${clauses.filter(Boolean).join("; ")}.`;
}
