// The study's files, and what each is used for.

import { byId, count, html, write } from "../dom.js";
import { ask, telling, whileUnfinished } from "./study.js";

const SHOWN = 50;
const USES = {
  design: "Design table",
  areas: "Areas",
  gaze: "Gaze",
  unused: "Not used",
  companion: "Goes with gaze",
  stimulus: "Stimulus",
};
const CHOICES = ["gaze", "design", "areas", "unused"];

let files = [];

export function bytes(amount) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(amount, 1)) / 10));
  return `${Number((amount / 1024 ** power).toPrecision(3))} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

export const knownFiles = async () => new Map((await ask("GET", "/files")).map((f) => [f.path, f.size_bytes]));
export const usedAs = (use) => files.filter((file) => file.use === use).map((file) => file.path);
const at = (path) => `/files?path=${encodeURIComponent(path)}`;

export async function showFiles() {
  const ranks = Object.keys(USES);
  files = (await ask("GET", "/files")).sort((a, b) => ranks.indexOf(a.use) - ranks.indexOf(b.use));
  const [gaze, stimuli, unused] = ["gaze", "stimulus", "unused"].map((use) => usedAs(use).length);
  const parts = [
    count(gaze, "gaze file"),
    `${stimuli.toLocaleString("en")} ${stimuli === 1 ? "stimulus" : "stimuli"}`,
    usedAs("design").length && "a design table",
    usedAs("areas").length && "areas of interest",
    unused && `${count(unused, "file")} not used`,
  ];
  const size = bytes(files.reduce((sum, file) => sum + file.size_bytes, 0));
  write(byId("file-summary"), `${parts.filter(Boolean).join(", ")} (${size})`);
  byId("file-details").hidden = !files.length;
  const names = usedAs("stimulus").map((path) => path.split("/").pop());
  byId("values-of-stimulus").replaceChildren(...names.map((name) => new Option(name)));
  list();
}

function found() {
  const wanted = byId("file-search").value.toLowerCase();
  return files.filter((file) => file.path.toLowerCase().includes(wanted));
}

function list() {
  const matches = found();
  byId("file-list").replaceChildren(...matches.slice(0, SHOWN).map(row));
  write(byId("more-files"), matches.length > SHOWN ? `And ${count(matches.length - SHOWN, "more file")}.` : "");
  write(byId("remove-found"), `Remove ${count(matches.length, "file")}`);
  byId("remove-found").hidden = !byId("file-search").value || !matches.length;
}

function row({ path, size_bytes, use }) {
  const choice = CHOICES.includes(use)
    ? html("select", { ariaLabel: `Use of ${path}` }, ...CHOICES.map((c) => new Option(USES[c], c, false, c === use)))
    : html("span", { className: "note" }, USES[use]);
  choice.onchange = telling(() => ask("PATCH", at(path), { use: choice.value }));
  const remove = html("button", { type: "button", ariaLabel: `Remove ${path}` }, "×");
  remove.onclick = telling(() => ask("DELETE", at(path)));
  const name = html("span", {}, path, " ", html("span", { className: "note" }, bytes(size_bytes)));
  return html("li", { className: "row" }, name, choice, remove);
}

byId("file-search").oninput = list;
byId("remove-found").onclick = telling(async () => {
  const doomed = found();
  if (!confirm(`Remove ${count(doomed.length, "file")} from the study?`)) return;
  await whileUnfinished(async () => {
    for (const { path } of doomed) await ask("DELETE", at(path));
  });
  byId("file-search").value = "";
});
