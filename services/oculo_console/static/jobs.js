// The analysis queue, in #jobs and #jobs-note. Rows are updated in place, so that a button keeps its focus.

import { get, poll, post, request } from "./api.js";
import { askingButton, byId, capitalised, html, onPress, save, write } from "./dom.js";

const PERIOD_MS = 1500;
const NEWEST = 50;
const TABLES = ["trials.csv", "participants.csv", "summary.json"];
const ENDED = ["done", "failed", "cancelled"];

const list = byId("jobs");
const note = byId("jobs-note");
const rows = new Map();

/** Lists the newest jobs, or else all that `keep` accepts. */
export const watchJobs = (keep) => poll(PERIOD_MS, () => showJobs(keep), showQueueFault);

async function showJobs(keep) {
  const jobs = (await get(keep ? "jobs" : `jobs?newest=${NEWEST}`)).jobs.filter(keep ?? Boolean);
  const ids = new Set(jobs.map((job) => job.id));
  for (const [id, row] of rows) {
    if (ids.has(id)) continue;
    row.item.remove();
    rows.delete(id);
  }
  let next = list.firstElementChild;
  for (const job of jobs) {
    if (!rows.has(job.id)) rows.set(job.id, newRow(job));
    const { item, fill } = rows.get(job.id);
    fill(job);
    if (item === next) next = item.nextElementSibling;
    else list.insertBefore(item, next);
  }
  list.classList.remove("stale");
  const more = jobs.length === NEWEST ? `The newest ${NEWEST}. “oculo jobs list” shows all.` : "";
  write(note, jobs.length ? more : "No jobs yet.");
}

/** The rows stay, without the progress that can no longer be vouched for. */
function showQueueFault(refusal) {
  list.classList.add("stale");
  write(note, refusal.code === "unavailable" ? "The analysis queue is not running." : refusal.message);
}

async function download(job, name) {
  save(await request(`jobs/${job.id}/files/${name}`, { read: (reply) => reply.blob() }), name);
}

function newRow(job) {
  const [detail, state, fault] = ["detail note", "state", "fault"].map((className) =>
    html("span", { className }),
  );
  const attempt = (action) => () =>
    action().then(
      () => write(fault, ""),
      (refusal) => write(fault, refusal.message),
    );
  const progress = html("progress", { max: 1, ariaLabel: `Progress of ${job.name}` });
  const report = html("a", { className: "button", target: "_blank", rel: "noopener" }, "Report");
  const tables = TABLES.map((name) =>
    onPress(
      html("button", { type: "button", className: "link" }, name),
      attempt(() => download(job, name)),
    ),
  );
  const files = html("span", { className: "files" }, ...tables);
  const cancel = askingButton(
    "Cancel",
    `job ${job.id}`,
    attempt(() => post(`jobs/${job.id}/cancel`)),
  );
  const remove = askingButton(
    "Delete",
    `job ${job.id}`,
    attempt(() => request(`jobs/${job.id}`, { method: "DELETE" })),
  );
  const item = html(
    "li",
    {},
    html("div", { className: "about" }, html("b", { className: "name" }, job.name), detail, files, fault),
    html("div", { className: "course" }, state, progress),
    html("div", { className: "actions" }, report, cancel, remove),
  );

  function fill(latest) {
    const ended = ENDED.includes(latest.state);
    item.dataset.state = latest.holdup ? "held" : latest.state;
    write(detail, particulars(latest));
    write(state, capitalised(course(latest)));
    Object.assign(progress, { value: latest.progress, hidden: ended });
    report.href = latest.report_url ?? "";
    report.hidden = files.hidden = !latest.report_url;
    [cancel.hidden, remove.hidden] = [ended, !ended];
  }
  return { item, fill };
}

/** With enough to tell two runs of one file apart. */
function particulars(job) {
  const when = new Date(job.submitted_s * 1000).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "medium",
  });
  const options = Object.entries(job.options).map(([name, value]) => `${name} ${value}`);
  const findings = Object.entries(job.findings).map(([level, finding]) => `${level} ${finding}`);
  const errors = Object.entries({
    "residual error": job.residual_error,
    "mean-patch error": job.mean_patch_error,
  })
    .filter(([, error]) => error !== null)
    .map(([name, error]) => `${name} ${error.toFixed(4)}`);
  const lines = [
    [job.id, when, options.join(", ") || "default options"],
    [job.error, ...findings, ...errors],
  ];
  return lines
    .map((parts) => parts.filter(Boolean).join(" · "))
    .join("\n")
    .trim();
}

function course(job) {
  if (job.holdup) return job.holdup;
  if (job.state !== "training") return job.state;
  const done = `training, ${Math.floor(100 * job.progress)}%`;
  if (job.left_s === null) return done;
  const left = job.left_s < 90 ? `${Math.ceil(job.left_s)} s` : `${Math.round(job.left_s / 60)} min`;
  return `${done}, ${left} left`;
}
