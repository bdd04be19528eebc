// From a drop or a file picker to the console's disk.

import { Refusal, token } from "../api.js";
import { byId, count, html, write } from "../dom.js";
import { offerToDiscard } from "./design.js";
import { bytes, knownFiles, showFiles, usedAs } from "./files.js";
import { ensureStudy, patiently, route, telling, whileUnfinished } from "./study.js";

const AT_ONCE = 2; // A browser has six connections to a host, and a stop from another tab needs one.
const REFUSALS_SHOWN = 5;
const isLeftover = (name) => /^(\.|~\$|__MACOSX$|Thumbs\.db$)/.test(name);

let maxFiles = Infinity;
let turn = Promise.resolve();

export function showLimits({ max_files, limits }) {
  maxFiles = max_files;
  write(byId("limits"), limits);
}

/** `gather` gives [path, file] pairs. One drop waits for the one before. */
function add(gather) {
  const earlier = turn;
  turn = whileUnfinished(telling(() => earlier.then(gather).then(uploadAll)));
}

async function uploadAll(found) {
  const files = found.filter(([path]) => !path.split("/").some(isLeftover));
  if (!files.length) throw new Error("That holds no files.");
  const study = await ensureStudy();
  const known = await knownFiles();
  const replaced = files.filter(([path]) => known.has(path));
  const totalBytes = files.reduce((sum, [, file]) => sum + file.size, 0);
  const freedBytes = replaced.reduce((sum, [path]) => sum + known.get(path), 0);
  if (study.files + files.length - replaced.length > maxFiles) throw tooMany();
  if (totalBytes - freedBytes > study.room_bytes) {
    throw new Error(`That is ${bytes(totalBytes)}, and the study has room for ${bytes(study.room_bytes)} more.`);
  }
  const replace = !replaced.length || confirm(
    `The study already has ${replaced[0][0]}${replaced[1] ? ` and ${replaced.length - 1} more of these` : ""}. ` +
    "Replace? To keep files of the same name, add the folders that they are in.");
  const sent = new Map(replace ? files : files.filter(([path]) => !known.has(path)));
  await sendAll([...sent]);
  await showFiles();
  const design = usedAs("design").find((path) => sent.has(path));
  if (design) await offerToDiscard(`Use ${design} as the design table, and discard the edits made on this page?`);
}

const tooMany = () => new Error(`A study holds ${count(maxFiles, "file")} at most. Add only those that it needs.`);

async function sendAll(files) {
  const [line, refused, waiting] = [byId("uploading"), [], files.values()];
  const bar = Object.assign(line.firstElementChild, { value: 0, max: files.reduce((n, [, f]) => n + f.size, 1) });
  let done = 0;
  async function sendWaiting() {
    for (const [path, file] of waiting) {
      let sent = 0;
      const onSent = (now) => ([bar.value, sent] = [bar.value + now - sent, now]);
      write(line.lastElementChild, `Adding ${Math.min(done + 1, files.length)} of ${count(files.length, "file")}`);
      await patiently(() => send(path, file, onSent)).catch((error) => refused.push(`${path}: ${error.message}`));
      done += 1;
    }
  }
  byId("refused").replaceChildren();
  line.hidden = false;
  await Promise.all(Array.from({ length: AT_ONCE }, sendWaiting));
  line.hidden = true;
  const lines = refused.length ? [`Oculo could not add ${count(refused.length, "file")}.`] : [];
  byId("refused").append(...[...lines, ...refused.slice(0, REFUSALS_SHOWN)].map((text) => html("li", {}, text)));
}

/** Only XMLHttpRequest tells how much of a file has gone. */
async function send(path, file, onSent) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("It can’t be read. It may have been moved or changed since you chose it.");
  });
  const request = new XMLHttpRequest();
  request.open("PUT", `api/v1/${route(`/files?path=${encodeURIComponent(path.toWellFormed())}`)}`);
  request.setRequestHeader("Authorization", `Bearer ${token}`);
  request.responseType = "json";
  request.upload.onprogress = (event) => onSent(event.loaded);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (!request.status) throw new Refusal("offline", "The console does not answer.");
  if (request.status !== 204) {
    throw new Refusal(request.response?.code, request.response?.message ?? `A proxy refused it (${request.status}).`);
  }
}

async function walk(entry, found) {
  if (isLeftover(entry.name)) return;
  if (found.length > maxFiles) throw tooMany();
  if (entry.isFile) return found.push([entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]);
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of batch) await walk(inner, found);
  }
}

// The whole page takes a drop: a file that missed its target would open in the page's place.
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  byId("drop").className = "over";
});
addEventListener("dragleave", () => (byId("drop").className = ""));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  byId("drop").className = "";
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  add(async () => {
    const found = [];
    for (const entry of entries) await walk(entry, found);
    return found;
  });
});

for (const kind of ["files", "folder"]) {
  const picker = byId(`picked-${kind}`);
  byId(`pick-${kind}`).onclick = () => picker.click();
  picker.onchange = () => {
    const found = [...picker.files].map((file) => [file.webkitRelativePath || file.name, file]);
    picker.value = "";
    add(() => found);
  };
}
