// The bar that shows the last action as a curl command.

import { fill, html } from "../ui/dom.js";
import { commandFor, forShell, KEY_HEADER } from "./curl.js";
import { storedKey } from "./keys.js";

const bar = document.querySelector("#command");
const code = bar.querySelector("code");
const copy = bar.querySelector("button");

export function showCommand(method, path, request) {
  const { preamble, call, ending } = commandFor(method, path, request, Boolean(storedKey()));
  fill(
    code,
    preamble && html("span", { class: "photos" }, html("span", { hidden: true }, preamble)),
    call,
    ending,
  );
  copy.textContent = storedKey() ? "Copy with key" : "Copy";
  bar.hidden = false;
}

// A copy has what the page does not show: the key, and the bytes of webcam photos.
code.oncopy = (event) => {
  const header = () => forShell(`Authorization: Bearer ${storedKey()}`);
  event.clipboardData.setData("text/plain", code.textContent.replace(KEY_HEADER, header));
  event.preventDefault();
  copy.textContent = "Copied";
};

copy.onclick = () => {
  getSelection().selectAllChildren(code);
  // Unlike navigator.clipboard, this also works without HTTPS.
  document.execCommand("copy");
};
