// The page that says whether two photos show one person.

import { act } from "../service/api.js";
import { card, div, fill, hint, html, reveal } from "../ui/dom.js";
import { dropZone, picker } from "../ui/files.js";
import { rounded } from "../ui/format.js";
import { framed, pictureOf } from "../ui/pictures.js";
import { showProblem } from "../ui/problems.js";
import { webcamButton } from "../ui/webcam.js";
import { gauge } from "./verdict.js";

export function comparePage() {
  const files = [null, null];
  const places = [div("shown"), div("shown")];
  const result = div();
  const show = (side, box) => {
    const place = div();
    fill(places[side], place);
    pictureOf(files[side]).then(
      (picture) => fill(place, framed(picture, box ? [{ box }] : [])),
      () => fill(place, hint(files[side].name)),
    );
  };
  const compare = async () => {
    const place = div("card", hint("Looking…"));
    fill(result, place);
    try {
      const answer = await act("POST", "verify", { files: [...files] });
      if (!place.isConnected) return;
      answer.boxes.forEach((box, side) => show(side, box));
      reveal(place, likenessView(answer));
    } catch (error) {
      showProblem(place, error, error.unreachable && compare);
    }
  };
  const sideCard = (title, side) => {
    const choose = (chosen) => {
      chosen.slice(0, 2).forEach((file, extra) => {
        const place = (side + extra) % 2;
        files[place] = file;
        show(place);
      });
      if (files.every(Boolean)) compare();
    };
    const zone = dropZone(
      "Drop a photo here",
      choose,
      picker("Choose a photo", choose),
      webcamButton("Use the webcam", choose),
    );
    return card(title, zone, places[side]);
  };
  return [
    html("h1", {}, "Compare faces"),
    hint("Do two photos show the same person? This needs no model, and neither photo is kept."),
    div("grid", ["First photo", "Second photo"].map(sideCard)),
    result,
  ];
}

function likenessView({ same, similarity, threshold }) {
  const words = `Likeness ${rounded(similarity)}, ${same ? "over" : "under"} the threshold ${rounded(threshold)}`;
  const name = html("b", {}, same ? "The same person" : "Different people");
  return div(
    "words likeness",
    html(
      "h3",
      { role: "status" },
      html("span", { class: same ? "verdict" : "verdict flagged" }, name),
    ),
    gauge(0.5 + (threshold - similarity) / (2 * (1 - threshold)), !same, words),
  );
}
