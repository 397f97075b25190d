import { act, call } from "./api.js";
import { button, fill, html, problem } from "./dom.js";

const POLL_MS = 150;

/** Tell the page that the models have changed, and which to show if the user is still here. */
export function announce(from, hash) {
  dispatchEvent(new CustomEvent("models-changed", { detail: from.isConnected ? hash : null }));
}

export const modelHash = (reference) => `#/models/${reference}`;

/** Start a job and show its progress in `place`. Resolves to whether it succeeded. */
export async function runJob(place, method, path, request = {}) {
  const bar = html("progress", { max: 1, value: 0, "aria-label": "Progress" });
  const stage = html("span", { role: "status" });
  const show = (text, share) => {
    if (stage.textContent !== text) stage.textContent = text;
    bar.value = share;
  };
  const upload = new AbortController();
  let [sent, cancelled] = [!request.files, false];
  const cancel = button("Cancel", () => {
    cancelled = true;
    // Once the last byte is out the job may exist, and only its id can cancel it.
    if (!sent) upload.abort();
  });
  const view = html("div", { class: "job" }, bar, stage, cancel);
  fill(place, view);
  try {
    const onUpload = (share) => {
      sent = share === 1;
      show("uploading", share);
    };
    let job = await act(method, path, { ...request, onUpload, signal: upload.signal });
    while (job.status === "queued" || job.status === "running") {
      show(job.stage, job.progress);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const look = () => call("GET", `jobs/${job.id}`);
      // Cancelling is refused if the job has just ended.
      job = await (cancelled ? act("DELETE", `jobs/${job.id}`).catch(look) : look());
    }
    if (job.status !== "succeeded") throw new Error(job.error ?? "The job was cancelled.");
    announce(view, modelHash(job.model));
    view.remove();
    return true;
  } catch (error) {
    view.replaceWith(problem(error));
    return false;
  }
}
