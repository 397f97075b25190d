// Every request to the service. Paths are relative, so a proxy may mount it under a prefix.

import { showCommand } from "./curl.js";
import { askForKey } from "./dialogs.js";

const KEY = "tensormachines-key";
let asking = null;

export const modelPath = (...steps) => `models/${steps.map(encodeURIComponent).join("/")}`;

/**
 * Send a request, asking for the key if it is needed. Resolves to JSON, or a Blob with `accept`.
 * request: {fields, files: [{name, file}], json, accept, onUpload(share), signal}
 */
export async function call(method, path, request = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const { status, response } = await send(method, path, request, key);
    if (status < 300 && request.accept) return response;
    const answer = await new Response(response).json().catch(() => null);
    if (status < 300 && answer) return answer;
    const refusedKey = status === 401 || status === 403;
    if (!refusedKey || !(await renewKey(key))) {
      throw new Error(answer?.detail ?? `The service answered with status ${status}.`);
    }
  }
}

/** A call that the user asked for, and might want to repeat from a terminal. */
export function act(method, path, request = {}) {
  showCommand(method, path, request, Boolean(sessionStorage.getItem(KEY)));
  return call(method, path, request);
}

async function renewKey(refused) {
  if (sessionStorage.getItem(KEY) !== refused) return true;
  asking ??= askForKey(Boolean(refused)).finally(() => (asking = null));
  const key = await asking;
  if (key) sessionStorage.setItem(KEY, key);
  return Boolean(key);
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
    const xhr = new XMLHttpRequest();
    xhr.open(method, path);
    xhr.responseType = "blob";
    if (key) xhr.setRequestHeader("Authorization", `Bearer ${key}`);
    if (request.accept) xhr.setRequestHeader("Accept", request.accept);
    xhr.upload.onprogress = ({ loaded, total }) => request.onUpload?.(loaded / total);
    xhr.onload = () => resolve(xhr);
    xhr.onerror = () => reject(new Error("The service cannot be reached. Is it still running?"));
    xhr.onabort = () => reject(new Error("The upload was cancelled."));
    request.signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(bodyOf(request));
  });
}
