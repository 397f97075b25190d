// Files that were sent to a model, with its answers and what there is to show of each input.

import { act, call, withQuery } from "../service/api.js";
import { blobOf, imageOf, pictureIn } from "../ui/pictures.js";

export const PAGE = 250;
const MAP_SIDE = 640;
const LARGE_SIDE = 1024;
const THUMBNAIL_SIDE = 192;
const MOST_PIXELS = 60e6;

export class Batch {
  #pages = new Map();
  #loneFiles = new Map();

  /** fields: how the files are to be read. */
  static async ask(model, files, fields) {
    const batch = Object.assign(new Batch(), {
      model,
      files,
      fields: { skip_damaged: true, ...fields },
    });
    const query = { model: model.reference, top_k: model.classes?.length ? 3 : null };
    const answer = await act("POST", withQuery("predict", query), { files, fields: batch.fields });
    batch.#take(answer);
    return batch;
  }

  #take({ model, version, threshold, predictions, skipped }) {
    Object.assign(this, {
      pinned: `${model}:${version}`,
      threshold,
      answers: predictions,
      skipped,
    });
    this.byInput = Map.groupBy(predictions, ({ index }) => index);
    const inputs = Map.groupBy([...this.byInput.values()], ([{ source }]) => source);
    for (const [name, [file, twin]] of Map.groupBy(this.files, (one) => one.name)) {
      if (!twin && inputs.get(name)?.length === 1) this.#loneFiles.set(name, file);
    }
  }

  async #previews(query, files = this.files) {
    const path = withQuery("preview/samples", { model: this.pinned, ...query });
    return (await call("POST", path, { files, fields: this.fields })).samples;
  }

  csv() {
    const { files, fields } = this;
    return act("POST", withQuery("predict", { model: this.pinned }), {
      files,
      fields,
      accept: "text/csv",
    });
  }

  /**
   * Resolves to an input as {row}, or as {image, width, height}. If it is there in full detail, it
   * also has `sent`, a file of it alone, or `values`, its numbers.
   */
  async input({ index, source }, { large = false } = {}) {
    const sent = this.#loneFiles.get(source);
    const image = sent && (await imageOf(sent.file, source).catch(() => null));
    if (image) return { image, width: image.naturalWidth, height: image.naturalHeight, sent };
    if (large && sent && !this.model.isTable) return this.#large(0, source, sent);
    const small = await this.#small(index);
    if (small.row) return small;
    // To give one picture of an archive large, the service holds all of them so.
    const pixels = this.byInput.size * Math.min(small.width * small.height, LARGE_SIDE ** 2);
    return large && pixels <= MOST_PIXELS ? this.#large(index, source) : pictureIn(small, source);
  }

  async #large(offset, source, sent) {
    const [preview] = await this.#previews({ max_side: LARGE_SIDE, offset }, sent && [sent]);
    if (preview.row) return preview;
    const converted = { name: "sample.png", file: blobOf(preview.picture) };
    return {
      ...(await pictureIn(preview, source)),
      sent: sent ?? converted,
      values: preview.values,
    };
  }

  async #small(index) {
    const offset = index - (index % PAGE);
    if (!this.#pages.has(offset)) {
      const page = this.#previews({ max_side: THUMBNAIL_SIDE, offset, limit: PAGE });
      page.catch(() => this.#pages.delete(offset));
      this.#pages.set(offset, page);
    }
    return (await this.#pages.get(offset)).find((one) => one.index === index);
  }

  /** Resolves to an image of what drove an answer, or for a row, to a weight for each number. */
  async explanation(answer, { sent, values, row }) {
    const target = answer.is_anomaly ? "anomaly" : null;
    const explain = (query, request) =>
      call("POST", withQuery("explain", { model: this.pinned, target, ...query }), request);
    if (row) return (await explain({}, { json: { samples: [recordOf(row)] } })).importance;
    const face = this.byInput.get(answer.index).indexOf(answer) || null;
    const body = values ? { json: { samples: [values] } } : { files: [sent] };
    return imageOf(
      await explain({ face, max_side: MAP_SIDE }, { ...body, accept: "image/png" }),
      "Heat map",
    );
  }
}

/** The columns of a table without a header are known only by their place. */
function recordOf(row) {
  const isNamed = row.some(([name]) => !/^column \d+$/.test(name));
  return isNamed ? Object.fromEntries(row) : row.map(([, value]) => value);
}
