// The page that lists the jobs.

import { call, withQuery } from "../service/api.js";
import { titleOf } from "../service/job-words.js";
import { badge, button, div, fill, hint, html, row, table } from "../ui/dom.js";
import { capitalised, moment, whole } from "../ui/format.js";
import { modelHash } from "../ui/navigation.js";
import { problem } from "../ui/problems.js";
import { plainWords, withoutRemedy } from "../ui/wording.js";

const PAGE = 25;
const REFRESH_MS = 2000;
const ERASED = "(erased)"; // what the jobs of a deleted model have for its name
const BADGES = { succeeded: "good", failed: "warn", cancelled: "quiet" };

export async function jobsPage() {
  const place = div("card");
  let [offset, shown] = [0, null];
  const show = async () => {
    const page = await call("GET", withQuery("jobs", { limit: PAGE, offset }));
    const states = JSON.stringify([offset, page.jobs.map(({ id, status }) => [id, status])]);
    if (states !== shown) fill(place, jobsView(page, turnTo));
    shown = states;
  };
  const refresh = () =>
    show().catch((error) => {
      shown = null;
      fill(place, problem(error));
    });
  const turnTo = (first) => {
    offset = first;
    refresh().then(() => place.querySelector(".scroll")?.focus());
  };
  await show();
  const timer = setInterval(
    () => (place.isConnected ? refresh() : clearInterval(timer)),
    REFRESH_MS,
  );
  return [html("h1", {}, "Jobs"), hint("Every training and change, the newest first."), place];
}

function jobsView({ jobs, total, offset }, turnTo) {
  if (!total) return hint("Nothing has been trained yet.");
  const last = offset + jobs.length;
  return [
    div("whole", table(["Job", "State", "Asked", "Took"], jobs.map(cellsOf))),
    total > PAGE &&
      row(
        button("Newer", () => turnTo(Math.max(0, offset - PAGE)), { disabled: !offset }),
        button("Older", () => turnTo(last), { disabled: last >= total }),
        hint(`${whole(offset + 1)} to ${whole(last)} of ${whole(total)}`),
      ),
  ];
}

function cellsOf(job) {
  const { model, status, error, created, started, ended } = job;
  const title =
    status === "succeeded" && model !== ERASED
      ? html("a", { href: modelHash(model) }, titleOf(job))
      : titleOf(job);
  return [
    [title, status === "failed" && hint(plainWords(withoutRemedy(error)))],
    badge(capitalised(status), BADGES[status]),
    moment(created),
    started && ended ? `${((new Date(ended) - new Date(started)) / 1000).toFixed(1)}\u00a0s` : "",
  ];
}
