// The API's fields as controls, in users' words.

import { field, html, select, textInput } from "./dom.js";
import { capitalised } from "./format.js";

const YES_OR_NO = { true: "Yes", false: "No" };

/** By field: its title, then the words for its values if it has only a few. */
const FIELDS = {
  algorithm: [
    "Machine",
    {
      "lls-tstm": "LLS-TSTM: linear least-squares twin",
      "nls-tstm": "NLS-TSTM: kernel least-squares twin",
      tstm: "TSTM: twin hinge",
      stm: "STM: hinge",
      ocstm: "OCSTM: one class",
      residual: "Residual: one class",
    },
  ],
  features: [
    "What it looks at",
    {
      face: "Who the face is",
      photo: "What the photo shows",
      "photo+gradients": "What the photo shows, and edges",
      gradients: "Edges",
      raw: "The values as they are",
    },
  ],
  crop: ["Cut out the face", { face: "Always", none: "Never" }],
  rank: ["Rank"],
  shape: ["Size, as height x width"],
  kernel: ["Kernel", { linear: "Linear", rbf: "Gaussian" }],
  sigma: ["Kernel width"],
  c: ["Weight of errors"],
  c1: ["Weight of errors, first plane"],
  c2: ["Weight of errors, second plane"],
  nu: ["Share outside the plane"],
  ridge: ["Penalty on the planes"],
  folds: ["Validation folds"],
  seed: ["Random seed"],
  multiclass: ["Classes compete", { ovr: "Each against the rest", ovo: "In pairs" }],
  max_iter: ["Most rounds"],
  tol: ["Tolerance"],
  false_alarm_rate: ["Share of false alarms"],
  stranger_rate: ["Share of strangers let through"],
  normal: ["Normal class"],
  labels: ["Label"],
  add_as: ["Add them as", { normal: "More normal samples", class: "A second class" }],
  labels_from: [
    "Labels come from",
    {
      folders: "The folders",
      names: "The file names",
      table: "A table in the upload",
      none: "Nowhere: every sample is normal",
    },
  ],
  folder_level: ["Folder level of the classes"],
  label_column: ["Label column", { none: "None: every row is normal" }, "open"],
  ignore_columns: ["Columns to leave out"],
  keep_columns: ["Columns to keep"],
  label_file: ["File of the labels"],
  groups: ["Groups of related samples"],
  sheet: ["Sheet"],
  masks: ["Masks mark the defects", YES_OR_NO],
  header: ["The first row names the columns", YES_OR_NO],
  decimal: ["Decimal mark", { point: "Point, as in 1.5", comma: "Comma, as in 1,5" }],
  encoding: ["Text encoding"],
  order: ["Rows were flattened", { row: "Row by row", column: "Column by column" }],
  samples_key: ["Array of the samples"],
  labels_key: ["Array of the labels"],
  sample_axis: [
    "Samples run along",
    { first: "The first axis", last: "The last axis", none: "No axis: a file is one sample" },
  ],
  skip_damaged: ["Skip damaged files", YES_OR_NO],
  skip_incomplete: ["Skip incomplete rows", YES_OR_NO],
};

export const hasControl = (name) => Object.hasOwn(FIELDS, name);

export const titleOf = (name) => FIELDS[name]?.[0] ?? capitalised(name.replaceAll("_", " "));

export function wordsFor(name, value) {
  const words = FIELDS[name]?.[1] ?? {};
  return Object.hasOwn(words, value) ? words[value] : String(value);
}

/** A label as a form must give it. Quoted, one with a comma stays one label. */
export const formLabel = (label) => (/^[\w ]+$/.test(label) ? label : JSON.stringify(label));

/** A labelled control whose value is empty until the user sets it. */
export function control(name, { value, choices, blank = "Choose for me" } = {}) {
  const [, words, isOpen] = FIELDS[name] ?? [];
  const values = choices?.length ? choices : !isOpen && words && Object.keys(words);
  const input = values
    ? select([["", blank], ...values.map((one) => [one, wordsFor(name, one)])], value, { name })
    : textInput({ name, value, placeholder: blank });
  return field(titleOf(name), input);
}

export const controls = (...children) => html("div", { class: "fields" }, children);

/** What the controls within an element are set to, by field. */
export function valuesIn(element) {
  const inputs = [...element.querySelectorAll("[name]")];
  return Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()]));
}
