// What the head is doing, in the header and under the picture, and what is wrong.

import { byId, capitalised, html, onChange, write } from "./dom.js";
import { onStatus } from "./head.js";

const SHOTS = { full: ", in a full shot", medium: ", in a medium shot", close: ", in a close shot" };

const canMove = (status) => Boolean(status.pose && status.activity && !status.stopped);

/** Those beside the head's own, whose absence is among the status's faults already. */
function servicesDown({ services }) {
  const names = Object.keys(services).filter((name) => !services[name].alive);
  return [...new Set(names.map((name) => name.split(":")[0]))].filter(
    (name) => !["broker", "camera", "motor", "learner"].includes(name),
  );
}

/** A word for the header, its tone, and a sentence for under the picture. */
function describe(status) {
  const { following, download } = status;
  if (status.offline) return ["Offline", "faulty", "What the head is doing is not known."];
  if (status.stopped) return ["Stopped", "stopped", "Stopped. No move will begin until you press Resume."];
  if (!status.streaming || !canMove(status)) {
    const order = following ? ` It will follow ${following} again when it can.` : "";
    return ["Not ready", "faulty", `The head can't be aimed.${order}`];
  }
  if (download) {
    const percent = Math.floor(100 * download.share);
    return ["Fetching", "active", `Fetching the weights of ${download.name}: ${percent}%.`];
  }
  if (status.paused) return ["Paused", "active", "Following is paused: somebody else moved the head."];
  if (following && !status.target) return ["Waiting", "active", `Waiting for ${following} to appear.`];
  if (following) return ["Following", "active", `Following ${following}${SHOTS[status.shot] ?? ""}.`];
  if (status.activity === "learning") return ["Learning", "active", "Learning to aim, by looking around…"];
  if (status.activity === "looking" && !status.fields) return ["Moving", "active", "Exploring first…"];
  if (status.activity !== "idle") return ["Moving", "active", "Moving…"];
  const hint = byId("show-detections").checked
    ? "Click a detection to follow it, or any other point to look at it."
    : `Click a point to look at it${status.zoom === null ? "" : ", or drag a box to frame it"}.`;
  const [down] = servicesDown(status);
  if (!status.ready) return ["Not ready", "faulty", hint];
  return down ? [`${capitalised(down)} down`, "faulty", hint] : ["Ready", "idle", hint];
}

const showFaults = onChange((faults) =>
  byId("faults").replaceChildren(...faults.map((text) => html("li", {}, text))),
);

onStatus((status) => {
  const [word, tone, sentence] = describe(status);
  write(byId("activity"), word);
  write(byId("doing"), sentence);
  document.body.dataset.tone = tone;
  showFaults([...new Set(status.faults), ...servicesDown(status).map((name) => `The ${name} is down.`)]);
  for (const control of document.querySelectorAll(".needs-head")) {
    control.disabled = !canMove(status) || status.activity === "learning";
  }
});
