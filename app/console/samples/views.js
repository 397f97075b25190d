// Stored samples as tiles or as a table's rows, each of which can be selected.

import { call, modelPath, withQuery } from "../service/api.js";
import { ask } from "../ui/dialogs.js";
import { badge, button, div, hint, html, row, table } from "../ui/dom.js";
import { cellText } from "../ui/format.js";
import { framed, imageOf, thumbnail } from "../ui/pictures.js";
import { later } from "../ui/problems.js";

const [TILE_SIDE, LARGE_SIDE] = [128, 800];
const MOST_COLUMNS = 40;

async function pictureOf({ name }, { id, source }, side) {
  const path = withQuery(modelPath(name, "samples", id, "picture"), { max_side: side });
  return imageOf(await call("GET", path, { accept: "image/png" }), source);
}

function enlarge(model, sample) {
  const view = (image) => framed({ image, width: image.naturalWidth, height: image.naturalHeight });
  const picture = later(() => pictureOf(model, sample, LARGE_SIDE), view);
  ask(String(sample.label ?? "Normal"), [], picture, hint(sample.source));
}

/** thumbnails: those that were made before, by the sample's id. */
export function samplesView(samples, { gallery, remark = () => null }, thumbnails) {
  const { model, selection } = gallery;
  const state = ({ in_use }) => !in_use && badge("Not in use", "quiet");
  if (!model.isTable) {
    const tile = (sample) => {
      if (!thumbnails.has(sample.id)) {
        thumbnails.set(
          sample.id,
          thumbnail(() => pictureOf(model, sample, TILE_SIDE)),
        );
      }
      const opener = button(thumbnails.get(sample.id), () => enlarge(model, sample), {
        "aria-label": `Enlarge ${sample.source}`,
        title: sample.source,
      });
      return html(
        "li",
        { class: sample.in_use ? "tile" : "tile unused" },
        opener,
        selection.checkbox(sample),
        state(sample),
        remark(sample),
      );
    };
    return html("ul", { class: "gallery" }, samples.map(tile));
  }
  const names = Object.keys(samples.find(({ values }) => values)?.values ?? {}).slice(
    0,
    MOST_COLUMNS,
  );
  const cells = (sample) => [
    html("label", { class: "check" }, selection.checkbox(sample), sample.source),
    row(state(sample), remark(sample)),
    ...names.map((name) => cellText(sample.values?.[name])),
  ];
  return div("rows", table(["Row", "", ...names], samples.map(cells)));
}
