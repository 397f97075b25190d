// Every request to the service. Paths are relative, so a proxy may mount it under a prefix.

import { showCommand } from "./command-bar.js";
import { renewKey, storedKey } from "./keys.js";

const LARGEST_PAGE = 1000;
const KEY_REFUSALS = {
  401: "This service needs its API key.",
  403: "This key allows only predictions and comparing faces.",
};

/** An error with the members of a problem document, or `unreachable` or `needsNewFiles`. */
export const failure = (message, members) => Object.assign(new Error(message), members);

export const modelPath = (...steps) => `models/${steps.map(encodeURIComponent).join("/")}`;

/** A list gives its name once for each entry; null and undefined are left out. */
export function withQuery(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/**
 * Send a request, asking for the key if it is needed. Resolves to JSON, or a Blob with `accept`.
 * request: {fields, files: [{name, file}], json, headers, accept, onUpload(share), signal}
 */
export async function call(method, path, request = {}) {
  for (;;) {
    const key = storedKey();
    const { status, response } = await send(method, path, request, key);
    if (status < 300 && request.accept) return response;
    const answer = await new Response(response).json().catch(() => null);
    if (status < 300 && answer) return answer;
    if (status === 401 && (await renewKey(key))) continue;
    const { detail = `The service answered with status ${status}.`, field, choices } = answer ?? {};
    // A gateway's answer is no problem document.
    const unreachable = !answer && status >= 502;
    throw failure(KEY_REFUSALS[status] ?? detail, { status, field, choices, unreachable });
  }
}

/** A call that the user asked for, and might want to repeat from a terminal. */
export function act(method, path, request = {}) {
  showCommand(method, path, request);
  return call(method, path, request);
}

/** Resolves to the entries of all pages of `models` or `jobs`. */
export async function listAll(what, parameters = {}) {
  const entries = [];
  for (let total = Infinity; entries.length < total;) {
    const paging = { limit: LARGEST_PAGE, offset: entries.length };
    const page = await call("GET", withQuery(what, { ...parameters, ...paging }));
    entries.push(...page[what]);
    total = page[what].length && page.total;
  }
  return entries;
}

function bodyOf({ fields = {}, files, json }) {
  if (!files) return json && new Blob([JSON.stringify(json)], { type: "application/json" });
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  for (const { name, file } of files) form.append("files", file, name);
  return form;
}

// fetch() cannot report the progress of an upload.
function send(method, path, request, key) {
  return new Promise((resolve, reject) => {
    request.signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, path);
    xhr.responseType = "blob";
    const headers = {
      ...request.headers,
      Accept: request.accept,
      Authorization: key && `Bearer ${key}`,
    };
    for (const [name, value] of Object.entries(headers))
      if (value) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = ({ loaded, total }) => request.onUpload?.(loaded / total);
    xhr.onload = () => resolve(xhr);
    xhr.onerror = () => whyUnsent(request.files ?? []).then(reject);
    xhr.onabort = () => reject(request.signal?.reason ?? new Error("The request was stopped."));
    request.signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(bodyOf(request));
  });
}

/** Browsers report a file that they can no longer read as a fault of the network. */
async function whyUnsent(files) {
  for (const { name, file } of files) {
    const reader = file.stream().getReader();
    try {
      await reader.read();
      await reader.cancel();
    } catch {
      const message = `${name} has been moved, changed or deleted. Choose the files again.`;
      return failure(message, { needsNewFiles: true });
    }
  }
  return failure("The service cannot be reached. Is it still running?", { unreachable: true });
}
