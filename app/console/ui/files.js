// Getting files from the user, as {name, file}. A name keeps its folders, which may be labels.

import { button, div, html, row } from "./dom.js";
import { showProblem } from "./problems.js";

// A file dropped beside a zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

export function dropZone(text, onFiles, ...controls) {
  const status = div();
  const zone = div("drop", html("p", {}, text), row(controls), status);
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = async ({ dataTransfer }) => {
    zone.classList.remove("over");
    status.replaceChildren();
    try {
      // The items are gone after the first wait, so all are taken hold of at once.
      const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
      const files = (await Promise.all(items.map(filesOfItem))).flat();
      if (!files.length) throw new Error("There are no files in what was dropped.");
      onFiles(files);
    } catch (error) {
      showProblem(status, error);
    }
  };
  return zone;
}

export function picker(text, onFiles, { folder = false, multiple = true } = {}) {
  const input = html("input", { type: "file", multiple, hidden: true, webkitdirectory: folder });
  input.onchange = () => {
    const files = [...input.files].map(named);
    input.value = "";
    if (files.length) onFiles(files);
  };
  return [button(text, () => input.click()), input];
}

/** One of the files that the service offers for trying it. */
export async function example(name) {
  const from = `console/${name}`;
  const response = await fetch(from).catch(() => null);
  if (!response?.ok) throw new Error(`${name} could not be fetched.`);
  return { name, from, file: await response.blob() };
}

export function saveAs(name, blob) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  // The browser reads it after the click has returned.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const named = (file) => ({ name: file.webkitRelativePath || file.name, file });

function filesOfItem(item) {
  const entry = item.webkitGetAsEntry();
  return entry ? filesOfEntry(entry) : [named(item.getAsFile())];
}

async function filesOfEntry(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    // Each reading gives at most a hundred entries.
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat(2);
    found.push(await Promise.all(entries.map(filesOfEntry)));
  }
}
