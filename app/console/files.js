// Getting files from the user, as {name, file}. A name keeps its folders, which may be labels.

import { button, html, problem, row } from "./dom.js";

// A file dropped beside a zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

export function dropZone(text, onFiles, ...controls) {
  const status = html("div");
  const zone = html("div", { class: "drop" }, html("p", {}, text), row(controls), status);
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
      status.append(problem(error));
    }
  };
  return zone;
}

export function picker(text, onFiles, { folder = false } = {}) {
  const input = html("input", {
    type: "file",
    multiple: true,
    hidden: true,
    webkitdirectory: folder,
  });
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
  const response = await fetch(from);
  if (!response.ok) throw new Error(`${name} could not be fetched.`);
  return { name, from, file: await response.blob() };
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
