// A request as a curl command for a POSIX shell. No command writes over a file.

export const KEY_HEADER = '"Authorization: Bearer $TENSORMACHINES_API_KEY"';

const MOST_LISTED = 8;
// A terminal may drop what is pasted past 1,024 characters on one line.
const DATA_LINE = /.{1,1000}/g;

export const forShell = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

// Within -F, curl has quoting of its own.
const forCurl = (name) => (/^[\w./-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`);

const address = (path) => forShell(new URL(path, document.baseURI).href);

const piped = (source, name) => ({
  before: `${source} | `,
  words: [`-F ${forShell(`files=@-;filename=${name}`)}`],
});

function fileWords({ name, captured }) {
  if (captured) return `-F "files=@$photos/${name}"`;
  const path = name === "-" ? "./-" : name;
  const sentAs = name.includes("/") ? `;filename=${forCurl(name)}` : "";
  return `-F ${forShell(`files=@${forCurl(path)}${sentAs}`)}`;
}

/** Whole folders go as one archive, which the service reads alike. */
function uploadOf(files, fields) {
  if (files[0]?.from) return piped(`curl -s ${address(files[0].from)}`, files[0].name);
  const areFolders = files.every(({ name }) => name.includes("/")) && !("labels" in fields);
  if (files.length <= MOST_LISTED || !areFolders) return { words: files.map(fileWords) };
  const folders = new Set(files.map(({ name }) => name.split("/")[0]));
  return piped(`tar -chf - -- ${[...folders].map(forShell).join(" ")}`, "upload.tar");
}

const fieldWords = ([name, value]) =>
  `${/^[\w.:-]*$/.test(value) ? "-F" : "--form-string"} ${forShell(`${name}=${value}`)}`;

/** Webcam photos are on no disk, so the command carries them. */
function writingOf({ name, captured }) {
  const lines = captured.match(DATA_LINE).join("\n");
  return `base64 -d > "$photos/${name}" <<'END-OF-PHOTO'\n${lines}\nEND-OF-PHOTO\n`;
}

/** The command as {preamble, call, ending}; only webcam photos need the outer two. */
export function commandFor(method, path, request, withKey) {
  const { fields = {}, files = [], json, accept, savedAs } = request;
  const { before = "", words } = uploadOf(files, fields);
  const curl = [
    `${before}curl`,
    method !== (files.length || json ? "POST" : "GET") && `-X ${method}`,
    withKey && `-H ${KEY_HEADER}`,
    accept === "text/csv" && `-H 'Accept: ${accept}'`,
    ...words,
    ...Object.entries(fields).map(fieldWords),
    json && `-H 'Content-Type: application/json' -d ${forShell(JSON.stringify(json))}`,
    address(path),
  ]
    .filter(Boolean)
    .join(" ");
  const call = savedAs ? `(set -C; ${curl} > ${forShell(savedAs)})` : curl;
  const writings = files.filter(({ captured }) => captured).map(writingOf);
  if (!writings.length) return { call };
  return {
    preamble: `photos=$(mktemp -d)\n${writings.join("")}`,
    call,
    ending: '; rm -r "$photos"',
  };
}
