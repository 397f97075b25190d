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

export const div = (className, ...children) => html("div", { class: className }, children);

export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, text);

export const hint = (...children) => html("p", { class: "hint" }, children);

export const row = (...children) => div("row", children);

export const badge = (text, kind = "") => html("span", { class: `badge ${kind}` }, text);

export const notice = (...children) => div("notice", children);

export const field = (name, control) => html("label", {}, html("span", {}, name), control);

export const textInput = (attributes) => html("input", { autocomplete: "off", ...attributes });

/** options: [value, text] pairs. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, text]) =>
    html("option", { value: String(value), selected: String(value) === String(chosen) }, text);
  return html("select", attributes, options.map(option));
}

export const card = (title, ...children) =>
  html("section", { class: "card", "aria-label": title }, html("h2", {}, title), children);

export const folded = (title, ...children) =>
  html("details", {}, html("summary", {}, title), children);

export const tableRow = (cells, tag = "td") =>
  html(
    "tr",
    {},
    cells.map((cell) => html(tag, {}, cell)),
  );

export function table(names, rows) {
  const head = html("thead", {}, tableRow(names, "th"));
  const body = html(
    "tbody",
    {},
    rows.map((cells) => tableRow(cells)),
  );
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, head, body));
}

/** entries: [name, value, what it means]; one that is false is left out. */
export function figures(entries) {
  const tile = ([name, value, meaning]) =>
    div(null, html("dt", {}, name), html("dd", {}, value, meaning && html("small", {}, meaning)));
  return html("dl", { class: "figures" }, entries.filter(Boolean).map(tile));
}

/** Fill a place, and bring it on screen. */
export function reveal(place, ...children) {
  fill(place, children);
  place.scrollIntoView({ block: "nearest" });
}

/** Call `work` once the element comes near the screen. */
export function whenSeen(element, work) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      observer.disconnect();
      work();
    },
    { rootMargin: "300px", scrollMargin: "300px" },
  );
  observer.observe(element);
  return element;
}
