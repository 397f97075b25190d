// Starting jobs and following them, through reloads and lost connections.

import { clearNews, showOutcome, showProgress } from "../ui/activity.js";
import { html } from "../ui/dom.js";
import { announce } from "../ui/navigation.js";
import { showProblem } from "../ui/problems.js";
import { plainWords, withoutRemedy } from "../ui/wording.js";
import { act, call, failure, listAll } from "./api.js";
import { outcomeOf, titleOf } from "./job-words.js";

const POLL_MS = { running: 200, queued: 500 };
const RECONNECT_MS = 500;
const MOST_SENDINGS = 4;
const OFFLINE = "the connection is lost; trying again";
// The jobs whose ending this browser has yet to report. Two services may share an origin.
const REMEMBERED = `tensormachines-job ${location.pathname} `;

const followed = new Set();
const sending = new Set();

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const forget = ({ id }) => localStorage.removeItem(REMEMBERED + id);

export const isUnfinished = ({ status }) => status in POLL_MS;

addEventListener("beforeunload", (event) => sending.size > 0 && event.preventDefault());

/** A job's entry in the activity strip, and whether the user has cancelled it. */
function track(title) {
  const cancelling = new AbortController();
  const progress = showProgress(title, () => {
    cancelling.abort();
    progress.show("cancelling");
  });
  return { ...progress, cancelled: cancelling.signal };
}

/** Resolves to the job. Sent again after a lost answer, a request finds the job that it made. */
async function submit(method, path, request, { show, cancelled }) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { ...request.headers, "Idempotency-Key": key };
  const upload = new AbortController();
  // Once the last byte is out the job may exist, and only its id can cancel it.
  let mayExist = !request.files;
  cancelled.onabort = () => mayExist || upload.abort(failure("Cancelled.", { cancelled: true }));
  const onUpload = (share) => {
    mayExist ||= share === 1;
    if (!cancelled.aborted) show("uploading", share);
  };
  for (let sendings = 1; ; sendings++) {
    try {
      return await act(method, path, { ...request, headers, onUpload, signal: upload.signal });
    } catch (error) {
      if (!error.unreachable || sendings === MOST_SENDINGS) throw error;
      show(OFFLINE);
      await reconnection(upload.signal);
    }
  }
}

async function reconnection(signal) {
  const isLost = () =>
    call("GET", "health")
      .catch((error) => error)
      .then((end) => end.unreachable);
  do await pause(RECONNECT_MS);
  while (!signal.aborted && (await isLost()));
}

/** Resolves to the job once it has ended. */
async function follow(job, { show, cancelled }) {
  const path = `jobs/${job.id}`;
  const look = () => call("GET", path);
  followed.add(job.id);
  for (let isLost = false; isUnfinished(job);) {
    show(isLost ? OFFLINE : cancelled.aborted ? "cancelling" : job.stage, job.progress);
    await pause(isLost ? RECONNECT_MS : POLL_MS[job.status]);
    try {
      // Cancelling is refused if the job has just ended.
      job = await (cancelled.aborted ? act("DELETE", path).catch(look) : look());
      isLost = false;
    } catch (error) {
      isLost = error.unreachable || error.status >= 500;
      // A model's jobs are erased with it.
      if (error.status === 404) return { ...job, status: "cancelled" };
      if (!isLost) throw error;
    }
  }
  return job;
}

function reportFailure(title, message, onDismiss) {
  const words = [html("b", {}, `${title} failed. `), plainWords(withoutRemedy(message))];
  showOutcome(words, { failed: true, onDismiss });
}

function report(job, words = outcomeOf(job), next) {
  if (job.status === "failed") return reportFailure(titleOf(job), job.error, () => forget(job));
  forget(job);
  // The page that opens is news enough.
  if (!next) showOutcome(words);
  if (job.status === "succeeded") announce(job.model, next);
}

/**
 * Run a job, and resolve to it if it succeeded. A failure is shown in `place`, or in the activity
 * strip once that has left the page. request: as for `call`.
 * done(job) gives the words for a success, and next(job) the page to open. retry(fields) runs it
 * again. onRefusal(error) returns true if it deals with the error itself.
 */
export async function runJob(
  place,
  method,
  path,
  request,
  { title, done, next, retry, onRefusal },
) {
  place.replaceChildren();
  clearNews();
  const tracker = track(title);
  try {
    sending.add(tracker);
    let job = await submit(method, path, request, tracker).finally(() => sending.delete(tracker));
    localStorage.setItem(REMEMBERED + job.id, "");
    job = await follow(job, tracker);
    if (job.status === "failed" && place.isConnected) {
      forget(job);
      throw failure(job.error, { status: 422, field: job.field, choices: job.choices });
    }
    const succeeded = job.status === "succeeded" && job;
    if (succeeded) report(job, done?.(job), place.isConnected && next?.(job));
    else report(job);
    return succeeded;
  } catch (error) {
    if (error.cancelled) showOutcome(`${title} was cancelled.`);
    else if (!place.isConnected) reportFailure(title, error.message);
    else if (!onRefusal?.(error)) showProblem(place, error, retry);
    return false;
  } finally {
    tracker.remove();
  }
}

export async function unfinishedJobs() {
  // In this order, a job that starts between the two requests is not missed.
  const queued = await listAll("jobs", { status: "queued" });
  return [...(await listAll("jobs", { status: "running" })), ...queued];
}

/** Follow the jobs that were started before this page was loaded, or by someone else. */
export async function resumeJobs() {
  const remembered = Object.keys(localStorage)
    .filter((key) => key.startsWith(REMEMBERED))
    .map((key) => key.slice(REMEMBERED.length));
  const lookUp = (id) =>
    call("GET", `jobs/${id}`).catch((error) => void (error.status === 404 && forget({ id })));
  const unreported = remembered.filter((id) => !followed.has(id)).map(lookUp);
  const jobs = [...(await Promise.all(unreported)), ...(await unfinishedJobs())];
  // A job that this page is still sending is not yet known by its id.
  for (const job of sending.size ? [] : jobs) if (job && !followed.has(job.id)) resume(job);
}

async function resume(job) {
  const tracker = track(titleOf(job));
  try {
    report(await follow(job, tracker));
  } catch {
    followed.delete(job.id);
  } finally {
    tracker.remove();
  }
}
