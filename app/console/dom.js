// Building elements. Strings only ever become text nodes, so no label can turn into markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  fill(element, children);
  return element;
}

/** Replace an element's children. Lists are flattened; null, undefined and false are dropped. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...shown);
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, text);

export const hint = (...children) => html("p", { class: "hint" }, children);

export const row = (...children) => html("div", { class: "row" }, children);

export const field = (name, control) => html("label", {}, html("span", {}, name), control);

export const card = (title, ...children) =>
  html("section", { class: "card", "aria-label": title }, html("h2", {}, title), children);

export const problem = (error) => html("p", { class: "problem", role: "alert" }, error.message);

export function table(names, rows) {
  const line = (tag) => (cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  const head = html("thead", {}, line("th")(names));
  const body = html("tbody", {}, rows.map(line("td")));
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, head, body));
}

/** An image of a file or an answer. It is left out if the browser cannot show that format. */
export function picture(blob, alt) {
  const image = html("img", { src: URL.createObjectURL(blob), alt });
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => image.closest("figure")?.remove();
  return image;
}

export const percent = (share) => (share == null ? "–" : `${+(100 * share).toFixed(1)}%`);

export const rounded = (value) => (typeof value === "number" ? +value.toPrecision(3) : value);

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
