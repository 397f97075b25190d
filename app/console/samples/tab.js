// A model's samples by class, with the suspects first.

import { adviceOn } from "../training/advice.js";
import { div, field, fill, hint, html, notice, whenSeen } from "../ui/dom.js";
import { sum } from "../ui/format.js";
import { showProblem } from "../ui/problems.js";
import { additionCard } from "./add.js";
import { editsOf } from "./edits.js";
import { listSamples } from "./list.js";
import { classSection, suspectsSection, unusedSection } from "./sections.js";
import { Selection } from "./selection.js";

const CLASSES_AT_ONCE = 30;
const FEWEST_TO_SEARCH = 8;

export async function samplesTab(first) {
  let page = await listSamples(first, { suspect: true, limit: 1 });
  const labels = () => page.classes.map(({ label }) => label).filter((label) => label !== null);
  const [status, attention, classes] = [div(), div("stack"), div("classes")];
  const edits = first.current && page.editable ? editsOf(first.name, labels, status) : null;
  const gallery = { model: first, edits, selection: new Selection(edits), lists: new Map() };
  const addition = edits && additionCard(first);
  const search = html("input", { type: "search", oninput: () => showClasses() });
  const finder = field("Find a class", search);

  const showClasses = () => {
    const wanted = search.value.trim().toLowerCase();
    const found = page.classes.filter(({ label }) => String(label).toLowerCase().includes(wanted));
    const extend = (from, count) => {
      const sections = found.slice(from, from + count).map((one) => classSection(gallery, one));
      classes.append(...sections);
      if (from + count >= found.length) return;
      whenSeen(sections.at(-1), () => extend(from + count, CLASSES_AT_ONCE));
    };
    const shownBefore = classes.childElementCount;
    fill(classes, !found.length && wanted !== "" && hint("No class has such a name."));
    extend(0, Math.max(shownBefore, CLASSES_AT_ONCE));
  };
  const show = () => {
    const unused = sum(page.classes.map(({ total, in_use }) => total - in_use));
    const inUse = page.classes
      .map(({ label, in_use }) => ({ label, count: in_use }))
      .filter(({ count }) => count > 0);
    addition?.update(gallery.model, labels());
    finder.hidden = page.classes.length < FEWEST_TO_SEARCH && !search.value;
    fill(
      attention,
      adviceOn(inUse).map((sentence) => notice(sentence)),
      page.total > 0 && suspectsSection(gallery, page.total),
      unused > 0 && unusedSection(gallery, unused),
    );
    showClasses();
  };
  const follow = async (model) => {
    page = await listSamples(model, { suspect: true, limit: 1 });
    gallery.model = model;
    // The lists outlive their sections, so the first on screen can keep its place.
    const topOf = (element) => element.getBoundingClientRect().top;
    const anchor = [...tab.querySelectorAll(".samples > .stack")].find(
      (list) => list.getBoundingClientRect().bottom > 0,
    );
    const before = anchor && topOf(anchor);
    show();
    if (anchor?.isConnected && topOf(attention) < 0) scrollBy(0, topOf(anchor) - before);
    if (document.activeElement === document.body) tab.focus({ preventScroll: true });
  };
  const onversion = (event) => {
    event.preventDefault();
    follow(event.detail).catch((error) => showProblem(status, error));
  };
  const tab = html(
    "div",
    { class: "stack", tabindex: -1, onversion },
    !page.editable && notice("This version came without its samples, so it cannot be added to."),
    addition?.element,
    status,
    attention,
    finder,
    classes,
    gallery.selection.bar,
  );
  show();
  return tab;
}
