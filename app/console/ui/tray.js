// Samples that are chosen or captured but not yet sent, as thumbnails that can be taken out.

import { button, div, fill, hint, html } from "./dom.js";
import { whole } from "./format.js";
import { pictureOf, thumbnail } from "./pictures.js";

const MOST_SHOWN = 60;

export class Tray {
  files = [];
  element = div("tray");
  #tiles = new WeakMap();
  #onChange;

  constructor(onChange = () => {}) {
    this.#onChange = onChange;
  }

  add(files) {
    this.#hold([...this.files, ...files]);
  }

  remove(files) {
    const doomed = new Set(files);
    this.#hold(this.files.filter((one) => !doomed.has(one)));
  }

  #hold(files) {
    this.files = files;
    const more = files.length - MOST_SHOWN;
    const tiles = files.slice(-MOST_SHOWN).map((one) => this.#tiles.get(one) ?? this.#tile(one));
    const clear =
      files.length > 1 && button("Take all out", () => this.#hold([]), { class: "link" });
    fill(this.element, tiles, more > 0 && hint(`and ${whole(more)} more`), clear);
    this.#onChange(files);
  }

  #tile(one) {
    const takeOut = () => {
      const neighbour = [tile.nextSibling, tile.previousSibling].find((other) =>
        other?.matches(".tile"),
      );
      this.remove([one]);
      (neighbour ?? this.element.parentElement).querySelector("button")?.focus();
    };
    const show = () =>
      pictureOf(one).then(
        ({ image }) => image,
        () => html("small", {}, one.name),
      );
    const remove = button("×", takeOut, { "aria-label": `Take out ${one.name}` });
    const tile = div("tile", thumbnail(show), remove);
    this.#tiles.set(one, tile);
    return tile;
  }
}
