// The studies' page. All that it shows follows from the study's state, which it asks for again and again.

import { get, poll, request, sleep, token } from "../api.js";
import { byId, onChange, onPress, write } from "../dom.js";
import { watchJobs } from "../jobs.js";
import { showDesign } from "./design.js";
import { showFiles } from "./files.js";
import { buildForm, showOptions, withLinks } from "./options.js";
import { showPreview } from "./preview.js";
import { ask, isSettled, lastEditMs, openStudy, patiently, route, showFault, studyId, telling } from "./study.js";
import { showLimits } from "./upload.js";

const POLL_MS = 400;
const CALM_MS = 600;

const shown = { inputs: null, checked: null, name: null };
let [study, problem, sending] = [null, null, false];

async function listStudies() {
  const list = await get("studies");
  const choices = list.studies.map(({ id, name, created_s }) => {
    const when = new Date(created_s * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return new Option(`${name} (${when})`, id, false, id === studyId);
  });
  byId("study").replaceChildren(new Option("New study", ""), ...choices);
  return list;
}

async function refresh() {
  if (!studyId) return;
  byId("delete-study").hidden = false;
  const askedMs = performance.now();
  const now = await ask("GET", "");
  const current = () => isSettled() && askedMs > lastEditMs;
  if (current()) {
    if (now.inputs !== shown.inputs) await showFiles();
    if (now.checked !== shown.checked) problem = await showPreview();
    if (now.inputs !== shown.inputs || now.checked !== shown.checked) await showDesign();
    if (now.name !== shown.name) await listStudies();
    Object.assign(shown, now);
  }
  study = now;
  if (current()) showOptions(study.options);
  const state = stateOf(current());
  const calm = performance.now() - lastEditMs > CALM_MS;
  if (state === "unchecked" && calm) await ask("POST", "/check");
  show(state);
}

function stateOf(current) {
  if (!current) return "saving";
  if (!study.files) return "empty";
  if (study.options_fault || study.check_fault) return "faulty";
  if (study.checking) return "checking";
  if (study.checked !== study.inputs) return "unchecked";
  return problem ? "refused" : "ready";
}

const showOutcome = onChange((state, message) => {
  for (const outcome of document.querySelectorAll(".outcome")) {
    outcome.firstElementChild.replaceChildren(...withLinks(message));
    outcome.lastElementChild.hidden = state !== "faulty" || Boolean(study.options_fault);
  }
});
const showOptionsFault = onChange((fault) => byId("options-fault").replaceChildren(...withLinks(fault ?? "")));

function show(state) {
  const [standing, message] = {
    empty: ["", ""],
    saving: ["Saving", "Saving your changes…"],
    unchecked: ["Checking", "Reading the files…"],
    checking: ["Checking", "Reading the files…"],
    faulty: ["Not ready", study.options_fault ?? study.check_fault],
    refused: ["Not ready", problem],
    ready: ["Ready", "The files pass every check. Look at a few scanpaths, and then queue the analysis."],
  }[state];
  document.body.dataset.state = state;
  write(byId("standing"), standing);
  showOutcome(state, message);
  showOptionsFault(study.options_fault);
  for (const id of ["read", "options"]) byId(id).hidden = !study.files;
  byId("run").hidden = !study.files && !study.jobs.length;
  const note = sending ? "Sending the files to the queue…" : {
    ready: "Once it is queued, you can close this page.",
    checking: "You need not wait for the check, as the analysis makes it too.",
    refused: "The files must pass their check first.",
  }[state];
  byId("analyze").disabled = sending || !["ready", "checking"].includes(state);
  write(byId("run-note"), note ?? "");
}

function showRefusal(refusal) {
  document.body.dataset.state = "faulty";
  write(byId("standing"), refusal.code === "offline" ? "No answer" : "");
  byId("analyze").disabled = true;
  if (!["offline", "busy"].includes(refusal.code)) showFault(refusal.message);
}

byId("to-heads").href = `./?token=${encodeURIComponent(token)}`;
byId("study").onchange = (event) => openStudy(event.target.value);
for (const button of document.querySelectorAll(".outcome button")) {
  button.onclick = telling(() => ask("POST", "/check"));
}
const analyze = telling(async () => {
  sending = byId("analyze").disabled = true;
  while (!isSettled()) await sleep(POLL_MS);
  await request(route("/analyze"), { method: "POST", givesWay: false }).finally(() => (sending = false));
});
onPress(byId("analyze"), analyze);
byId("delete-study").onclick = telling(async () => {
  if (!confirm("Delete this study’s files and edits from the console? Its results stay in the list of jobs.")) return;
  await ask("DELETE", "");
  openStudy("");
});

const list = await patiently(listStudies);
if (studyId && !byId("study").value) openStudy(""); // It has been deleted.
showLimits(list);
buildForm(list.options);
poll(POLL_MS, refresh, showRefusal);
watchJobs((job) => study?.jobs.includes(job.id));
