import { button, card, field, fill, hint, html, problem, row } from "./dom.js";
import { dropZone, example, picker } from "./files.js";
import { runJob } from "./jobs.js";

const ALGORITHMS = {
  auto: "Choose for me",
  "lls-tstm": "LLS-TSTM: linear least-squares twin",
  "nls-tstm": "NLS-TSTM: kernel least-squares twin",
  tstm: "TSTM: twin hinge",
  stm: "STM: hinge",
  ocstm: "OCSTM: one class",
  residual: "Residual: one class",
};
const CROPS = { auto: "Where the face is small", face: "Always", none: "Never" };
const LAYOUTS = [
  ["Pictures", "A folder for each class, with five or so roughly aligned pictures in each."],
  ["Only normal samples", "Pictures with no labels train a model that flags what is unlike them."],
  ["Arrays and tables", "NumPy, MATLAB, HDF5, IDX and CSV files train as they are."],
];

/** takenNames: those of the existing models, which a made-up name must not add a version to. */
export function trainView(takenNames) {
  const { form, fieldsFor } = optionsForm(takenNames);
  const status = html("div");
  const start = async (files) => {
    if (status.querySelector("progress")) return;
    if (await runJob(status, "POST", "train", { files, fields: fieldsFor(files) })) return;
    status.append(
      row(
        button("Try again", () => start(files)),
        hint("with the options above"),
      ),
    );
  };
  const tryDigits = () =>
    example("digits.zip").then(
      (digits) => start([digits]),
      (error) => fill(status, problem(error)),
    );
  const zone = dropZone(
    "Drop a folder or an archive here",
    start,
    picker("Choose a folder", start, { folder: true }),
    picker("Choose files", start),
    button("Try the digits", tryDigits, { class: "primary" }),
  );
  zone.classList.add("large");
  return [
    html("h1", {}, "Train a model"),
    hint("A few samples of each class are enough. Whatever you leave open is chosen for you."),
    html("div", { class: "card" }, form, zone, status),
    html(
      "div",
      { class: "grid three" },
      LAYOUTS.map(([title, text]) => card(title, hint(text))),
    ),
  ];
}

function optionsForm(takenNames) {
  const select = (choices) =>
    html(
      "select",
      {},
      Object.entries(choices).map(([value, text]) => html("option", { value }, text)),
    );
  const name = html("input", { placeholder: "From the upload", autocomplete: "off" });
  const other = html("input", { placeholder: "such as rank=2", autocomplete: "off" });
  const [algorithm, crop] = [select(ALGORITHMS), select(CROPS)];
  const form = html(
    "div",
    { class: "fields" },
    field("Name", name),
    field("Machine", algorithm),
    field("Crop to the face", crop),
    field("Other options", other),
  );
  const fieldsFor = (files) => {
    const typed = other.value.split(/\s+(?=\w+=)/).map((pair) => pair.trim().split(/=(.*)/, 2));
    const chosen = [
      ["algorithm", algorithm.value],
      ["crop", crop.value],
    ];
    return Object.fromEntries([
      ["name", name.value.trim() || freeName(files[0].name, takenNames)],
      ...chosen.filter(([, value]) => value !== "auto"),
      ...typed.filter(([key]) => key).map(([key, value]) => [key, value ?? "true"]),
    ]);
  };
  return { form, fieldsFor };
}

function freeName(path, takenNames) {
  const words = path
    .split(/[/.]/)[0]
    .slice(0, 40)
    .match(/[a-z0-9]+/gi);
  const stem = words?.join("-").toLowerCase() ?? "model";
  const taken = new Set(takenNames.map((name) => name.toLowerCase()));
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  return name;
}
