// The bar that shows the last action as a curl command.

const MOST_FILES = 8;
const bar = document.querySelector("#command");
const code = bar.querySelector("code");
const copy = bar.querySelector("button");

copy.onclick = async () => {
  getSelection().selectAllChildren(code);
  // Without HTTPS there is no clipboard to write to, and the selection has to do.
  await navigator.clipboard?.writeText(code.textContent);
  copy.textContent = navigator.clipboard ? "Copied" : "Selected";
};

const forShell = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

// Within -F, curl has quoting of its own.
const forCurl = (name) => (/^[\w./-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`);

function fileWords({ name }) {
  const sentAs = name.includes("/") ? `;filename=${forCurl(name)}` : "";
  return ["-F", `files=@${forCurl(name)}${sentAs}`];
}

/** Many files are zipped first, which the service reads alike. */
function uploadOf(files) {
  if (files.length <= MOST_FILES) return { words: files.flatMap(fileWords) };
  const tops = new Set(files.map(({ name }) => name.split("/")[0].replace(/^-/, "./-")));
  const before = `python3 -m zipfile -c upload.zip ${[...tops].map(forShell).join(" ")} && `;
  return { before, words: ["-F", "files=@upload.zip"] };
}

export function showCommand(method, path, { fields = {}, files = [], json }, withKey) {
  const address = (to) => new URL(to, location).href;
  const upload = uploadOf(files);
  const words = [
    ...(method === "POST" ? [] : ["-X", method]),
    ...upload.words,
    ...Object.entries(fields).flatMap(([name, value]) => [
      /^[\w.:-]*$/.test(value) ? "-F" : "--form-string",
      `${name}=${value}`,
    ]),
    ...(json ? ["-H", "Content-Type: application/json", "-d", JSON.stringify(json)] : []),
    address(path),
  ];
  const downloads = files
    .filter(({ from }) => from)
    .map(({ from }) => `curl -sO ${forShell(address(from))} && `);
  const key = withKey ? '-H "Authorization: Bearer $TENSORMACHINES_API_KEY" ' : "";
  const request = `curl ${key}${words.map(forShell).join(" ")}`;
  code.textContent = [...downloads, upload.before, request].join("");
  copy.textContent = "Copy";
  bar.hidden = false;
}
