// A training set that is put together one class at a time, from the webcam or from files.

import { button, div, field, fill, hint, html, notice, row, textInput } from "../ui/dom.js";
import { dropZone, picker } from "../ui/files.js";
import { counted } from "../ui/format.js";
import { Tray } from "../ui/tray.js";
import { webcamButton } from "../ui/webcam.js";
import { adviceOn } from "./advice.js";

/** Returns the same as `fromFiles`. */
export function classByClass(onChange) {
  const list = div("classes");
  const summary = div("stack");
  let [classes, made] = [[], 0];
  const filled = () => classes.filter(({ tray }) => tray.files.length);
  const changed = () => {
    fill(summary, summaryOf(filled()));
    onChange("model");
  };
  const addClass = () => {
    const one = classCard(`Class ${++made}`, changed, () => {
      classes = classes.filter((other) => other !== one);
      one.element.remove();
      adder.focus();
      changed();
    });
    classes.push(one);
    list.append(one.element);
    return one;
  };
  const adder = button("Add a class", () => addClass().name.focus());
  addClass();
  addClass();
  return {
    element: div("stack", list, row(adder), summary),
    upload() {
      const labels = filled().flatMap((one) => one.tray.files.map(one.label));
      const files = filled().flatMap(({ tray }) => tray.files);
      return { files, fields: { labels: JSON.stringify(labels) } };
    },
    isSettled: () => true,
  };
}

function classCard(placeholder, onChange, onRemove) {
  const name = textInput({ placeholder, oninput: onChange });
  const tally = html("small");
  const tray = new Tray(({ length }) => {
    fill(tally, length > 0 && counted(length, "sample"));
    onChange();
  });
  const add = (files) => tray.add(files);
  const zone = dropZone(
    "Drop its pictures here",
    add,
    webcamButton("Use the webcam", add, { several: true }),
    picker("Choose pictures", add),
  );
  const remove = button("×", onRemove, { class: "plain", "aria-label": `Remove ${placeholder}` });
  const top = div("class-name", field("Class name", name), remove);
  const element = html(
    "section",
    { class: "card", "aria-label": placeholder },
    top,
    zone,
    tray.element,
    tally,
  );
  return { element, name, tray, label: () => name.value.trim() || placeholder };
}

function summaryOf(classes) {
  const counts = [...Map.groupBy(classes, (one) => one.label())].map(([label, cards]) => ({
    label,
    count: cards.flatMap(({ tray }) => tray.files).length,
  }));
  return [
    counts.length === 1 &&
      hint(`With only ${counts[0].label}, the model will flag whatever is unlike it.`),
    adviceOn(counts).map((sentence) => notice(sentence)),
  ];
}
