// The page that the address asks for.

import { comparePage } from "./answers/compare.js";
import { predictOnlyPage } from "./answers/predict-only.js";
import { jobsPage } from "./models/jobs.js";
import { listModels } from "./models/list.js";
import { modelPage } from "./models/page.js";
import { resumeJobs } from "./service/jobs.js";
import { trainingPage } from "./training/page.js";
import { clearNews } from "./ui/activity.js";
import { fill } from "./ui/dom.js";
import { shownSteps } from "./ui/navigation.js";
import { problem } from "./ui/problems.js";

const main = document.querySelector("main");
let latest = 0;

async function pageFor([section, reference, tab]) {
  const models = await listModels().catch((error) => {
    if (error.status !== 403) throw error;
  });
  // A failure here leaves the page usable, and the next page tries again.
  if (models) resumeJobs().catch(() => {});
  if (section === "compare") return comparePage();
  if (!models) return predictOnlyPage(reference, render);
  if (section === "jobs") return jobsPage();
  return section === "models" && reference ? modelPage(reference, tab) : trainingPage(models);
}

async function render() {
  const turn = ++latest;
  const page = await pageFor(shownSteps()).catch((error) => problem(error, render));
  if (turn !== latest) return;
  fill(main, page);
  document.title = `${main.querySelector("h1")?.textContent ?? "Console"} · tensormachines`;
  // The control that had the focus may be gone, and the keyboard needs somewhere to go on from.
  if (turn > 1) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", () => {
  clearNews();
  render();
});

// The address names the page, so this link must not be followed.
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  main.focus();
};

// During a training, this link leads from the page to a fresh one at the same address.
document.querySelector("nav > a").onclick = ({ target }) =>
  void (target.href === location.href && render());

addEventListener("model-changed", ({ detail: { model, hash } }) => {
  if (hash === location.hash) render();
  else if (hash) location.hash = hash;
  else {
    listModels().catch(() => {});
    main.firstElementChild?.dispatchEvent(new CustomEvent("stale", { detail: model }));
  }
});

render();
