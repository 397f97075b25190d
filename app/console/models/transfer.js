// Exporting a model to a file, and importing one.

import { act, modelPath, withQuery } from "../service/api.js";
import { showProgress } from "../ui/activity.js";
import { ask } from "../ui/dialogs.js";
import { button, field, hint, html } from "../ui/dom.js";
import { picker, saveAs } from "../ui/files.js";
import { modelHash } from "../ui/navigation.js";
import { showProblem } from "../ui/problems.js";
import { runJob } from "../service/jobs.js";
import { claimName, freeName, nameInput } from "./names.js";

export function exportButton({ name, version, reference }, status) {
  const start = async () => {
    const samples = html("input", { type: "checkbox" });
    const given = await ask(
      `Export ${name}`,
      [{ text: "Export" }],
      hint("You get one file, which another service can import and Python can load."),
      html(
        "label",
        { class: "check" },
        samples,
        "Include the samples, so that it can be added to there",
      ),
    );
    if (!given) return;
    const path = withQuery(modelPath(reference, "export"), { samples: samples.checked || null });
    const [savedAs, stopping] = [`${name}-v${version}.zip`, new AbortController()];
    const progress = showProgress(`Exporting ${name}`, () => stopping.abort());
    try {
      saveAs(
        savedAs,
        await act("GET", path, { accept: "application/zip", savedAs, signal: stopping.signal }),
      );
    } catch (error) {
      if (!stopping.signal.aborted) showProblem(status, error);
    } finally {
      progress.remove();
    }
  };
  return button("Export", start);
}

export function importButton(status) {
  const start = async (files) => {
    const name = nameInput(freeName(files[0].name.replace(/-v\d+\.zip$/, ""), []));
    if (
      !(await ask("Import a model", [{ text: "Import" }], hint(files[0].name), field("Name", name)))
    )
      return;
    const claim = await claimName(name.value).catch((error) => showProblem(status, error));
    if (!claim) return;
    await runJob(
      status,
      "POST",
      modelPath(claim.name, "import"),
      { files, headers: claim.headers },
      {
        title: `Importing ${claim.name}`,
        next: () => modelHash(claim.name),
      },
    );
  };
  return picker("Import a model", start, { multiple: false });
}
