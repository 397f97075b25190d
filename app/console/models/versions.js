// A model's versions, and what is done to the model as a whole.

import { act, modelPath } from "../service/api.js";
import { runJob } from "../service/jobs.js";
import { optionsForm } from "../training/options.js";
import { ask, confirmErasing } from "../ui/dialogs.js";
import { badge, button, card, div, field, hint, html, table } from "../ui/dom.js";
import { moment, percent, whole } from "../ui/format.js";
import { announce, modelHash } from "../ui/navigation.js";
import { showProblem } from "../ui/problems.js";
import { nameInput } from "./names.js";
import { exportButton } from "./transfer.js";

export const versionsTab = (model) => [versionsCard(model), wholeModelCard(model)];

/** A change that is no job. hash: the page to open after it, unless the user has left this one. */
function change(status, hash, ...request) {
  const from = location.hash;
  act(...request).then(
    () => announce(null, location.hash === from && hash),
    (error) => showProblem(status, error),
  );
}

function versionsCard({ name, versions }) {
  const status = div();
  const serve = (version) =>
    change(status, modelHash(name, "versions"), "PUT", modelPath(name, "current"), {
      json: { version },
    });
  const cells = ({ version, created, n_samples, accuracy, current }) => [
    [
      html("a", { href: modelHash(`${name}:${version}`) }, `v${version}`),
      " ",
      html("small", {}, moment(created)),
    ],
    whole(n_samples),
    percent(accuracy),
    current
      ? badge("served")
      : button("Serve", () => serve(version), { "aria-label": `Serve version ${version}` }),
  ];
  return card(
    "Versions",
    hint("Serve an older version to roll back. Samples added since then are kept, but not used."),
    table(["Version", "Samples", "Accuracy", "State"], versions.toReversed().map(cells)),
    status,
  );
}

function wholeModelCard(model) {
  const { name, current } = model;
  const status = div();
  const rename = async () => {
    const input = nameInput(name);
    const caution = hint("Programs that ask for it by name will need the new one.");
    if (!(await ask(`Rename ${name}`, [{ text: "Rename" }], caution, field("Name", input)))) return;
    const json = { name: input.value };
    change(status, modelHash(json.name, "versions"), "PATCH", modelPath(name), { json });
  };
  const erase = async () => {
    if (!(await confirmErasing(`Delete ${name}?`, "Every version is erased, with its samples.")))
      return;
    change(status, "#/", "DELETE", modelPath(name));
  };
  const action = (control, meaning) => div("action", control, hint(meaning));
  return card(
    "This model",
    action(exportButton(model, status), "Save this version as a file, to use it elsewhere."),
    current &&
      action(
        retrainButton(name, status),
        "Choose every setting afresh, on the samples it has now.",
      ),
    action(button("Rename", rename), "Versions and samples stay as they are."),
    action(button("Delete model", erase, { class: "danger" }), "Erase every version and sample."),
    status,
  );
}

function retrainButton(name, status) {
  const options = optionsForm();
  options.element.open = true;
  const start = (mended) => {
    options.take(mended);
    return runJob(
      status,
      "POST",
      modelPath(name, "retrain"),
      { json: options.fields() },
      {
        title: `Retraining ${name}`,
        next: () => modelHash(name),
        retry: start,
      },
    );
  };
  const explanation = hint("This makes a new version. Whatever you leave open is chosen for you.");
  return button("Retrain", async () => {
    if (await ask(`Retrain ${name}`, [{ text: "Start training" }], explanation, options.element))
      start({});
  });
}
