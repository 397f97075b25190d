// The addresses of the console's pages, and going between them.

export const modelHash = (reference, tab) => `#/models/${reference}${tab ? `/${tab}` : ""}`;

/** The steps of the address, such as ["models", "team:2", "samples"]. */
export const shownSteps = () => location.hash.split("/").slice(1);

/** Tell the page that a model has changed, and which page to open, if any. */
export function announce(model, hash) {
  dispatchEvent(new CustomEvent("model-changed", { detail: { model, hash } }));
}
