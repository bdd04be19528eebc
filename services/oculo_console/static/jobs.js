// The analysis queue. Rows are updated in place, so that a button keeps its focus.

import { get, post } from "./api.js";
import { byId, write } from "./dom.js";

const SURE_MS = 4000;

const list = byId("jobs");
const note = byId("jobs-note");
const rows = new Map();

export async function showJobs() {
  const jobs = await get("jobs");
  const ids = new Set(jobs.map((job) => job.id));
  for (const [id, row] of rows) {
    if (ids.has(id)) continue;
    row.remove();
    rows.delete(id);
  }
  let next = list.firstElementChild;
  for (const job of jobs) {
    const row = rows.get(job.id) ?? newRow(job);
    fill(row, job);
    if (row === next) next = row.nextElementSibling;
    else list.insertBefore(row, next);
  }
  list.classList.remove("stale");
  write(note, jobs.length ? "" : "No jobs yet. Queue one with “oculo jobs submit”.");
}

export function showQueueFault(refusal) {
  list.classList.add("stale");
  write(note, refusal.code === "unavailable" ? "The analysis queue is not running." : refusal.message);
}

function newRow(job) {
  const row = byId("job").content.firstElementChild.cloneNode(true);
  const [report, cancel] = [row.querySelector(".report"), row.querySelector(".cancel")];
  row.querySelector(".name").textContent = job.name;
  row.querySelector("progress").ariaLabel = `Progress of ${job.name}`;
  report.href = `reports/${job.id}?key=${job.report_key}`;
  report.ariaLabel = `Report of ${job.name}`;
  cancel.title = `Cancel ${job.name}`;
  // It asks in place, because a dialog would block the Stop button.
  cancel.addEventListener("click", () => {
    if (cancel.textContent === "Sure?") post(`jobs/${job.id}/cancel`).catch(showQueueFault);
    write(cancel, "Sure?");
    setTimeout(write, SURE_MS, cancel, "Cancel");
  });
  rows.set(job.id, row);
  return row;
}

function fill(row, job) {
  const when = new Date(job.submitted_s * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const errors = Object.entries({ "residual error": job.residual_error, "mean-patch error": job.mean_patch_error })
    .filter(([, error]) => error !== null)
    .map(([name, error]) => `${name} ${error.toFixed(4)}`);
  const findings = Object.entries(job.findings).map(([level, finding]) => `${level} ${finding}`);
  row.dataset.state = job.state;
  write(row.querySelector(".detail"), [job.id, when, job.error, ...findings, ...errors].filter(Boolean).join(" · "));
  write(row.querySelector(".state"), course(job));
  Object.assign(row.querySelector("progress"), { value: job.progress, hidden: job.ended });
  row.querySelector(".report").hidden = job.state !== "done";
  row.querySelector(".cancel").hidden = job.ended;
}

function course(job) {
  if (job.state !== "training") return job.state;
  const done = `training, ${Math.floor(100 * job.progress)}%`;
  if (job.left_s === null) return done;
  return `${done}, ${job.left_s < 90 ? `${Math.ceil(job.left_s)} s` : `${Math.round(job.left_s / 60)} min`} left`;
}
