// The samples that match a filter, loaded as they are needed.

import { call, modelPath, withQuery } from "../service/api.js";
import { button, div, fill, hint, row, whenSeen } from "../ui/dom.js";
import { whole } from "../ui/format.js";
import { problem } from "../ui/problems.js";
import { samplesView } from "./views.js";

const [AT_FIRST, PAGE] = [24, 240];

export const listSamples = ({ reference }, query) =>
  call("GET", withQuery(modelPath(reference, "samples"), query));

/** It outlives a version, so that a change does not cost the user their place. */
export class SampleList {
  element = div("stack");
  #thumbnails = new Map();
  #wanted = AT_FIRST;
  #loads = 0;

  /** gallery: {model, selection, edits}. remark(sample): what to say and offer beside it. */
  constructor(gallery, filter, remark) {
    Object.assign(this, { gallery, filter, remark });
  }

  refresh() {
    return whenSeen(this.element, () => this.#load([]));
  }

  async #load(known) {
    const turn = ++this.#loads;
    const samples = [...known];
    let page;
    try {
      do {
        const paging = {
          offset: samples.length,
          limit: Math.min(PAGE, this.#wanted - samples.length),
        };
        page = await listSamples(this.gallery.model, { ...this.filter, ...paging });
        samples.push(...page.samples);
      } while (page.samples.length && samples.length < Math.min(this.#wanted, page.total));
      if (turn === this.#loads) this.#show(samples, page.total);
    } catch (error) {
      fill(
        this.element,
        problem(error, () => this.#load(known)),
      );
    }
  }

  #show(samples, total) {
    const { edits, selection } = this.gallery;
    const more = async () => {
      this.#wanted = samples.length + PAGE;
      await this.#load(samples);
      this.element.querySelectorAll("input")[samples.length]?.focus();
    };
    fill(
      this.element,
      samplesView(samples, this, this.#thumbnails),
      row(
        samples.length < total && [
          hint(`${whole(samples.length)} of ${whole(total)}`),
          button("Show more", more),
        ],
        edits &&
          samples.length > 1 &&
          button("Select these", () => selection.set(samples, true), { class: "link" }),
      ),
    );
  }
}
