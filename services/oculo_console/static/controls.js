// The buttons and clicks that drive the head, and what the page says came of them.

import { post, stop } from "./api.js";
import { byId, count, number, say, write } from "./dom.js";
import { onPoint } from "./picture.js";

/** For refusals whose own message speaks to someone at a command line. */
const KINDER = {
  stopped: "Refused: the head is stopped. Press Resume to let it move.",
  stale_frame: "The head was still moving in that picture. Click again now.",
  busy: "The head is busy. Try again when it has finished.",
  cancelled: "Cancelled. What it had learned is kept.",
};

const RESUMED = "Resumed. Click the picture to look there.";

let learner = null;
let awaited = false;

export function connectControls(head) {
  async function send(command, fields, describe) {
    try {
      say(...describe(await post(`heads/${head}/${command}`, fields)));
    } catch (refusal) {
      const tone = ["stale_frame", "cancelled"].includes(refusal.code) ? "plain" : "bad";
      if (refusal.code !== "overtaken") say(KINDER[refusal.code] ?? refusal.message, tone);
    }
  }

  /** One at a time: impatient clicks must not use up the connections that the picture needs. */
  async function drive(doing, ...order) {
    if (awaited) return say(KINDER.busy);
    awaited = true;
    say(doing);
    await send(...order);
    awaited = false;
  }

  onPoint((point) => {
    const doing = learner?.fields === 0 ? "Exploring first, as the map is blank…" : "Looking…";
    return drive(doing, "look", point, describeLook);
  });
  byId("learn").addEventListener("click", () => {
    if (learner?.activity === "learning") send("cancel", {}, () => [KINDER.cancelled]);
    else drive("Learning…", "learn", {}, describeLearning);
  });
  byId("following").addEventListener("submit", (event) => {
    event.preventDefault();
    const detector = learner?.following ? null : byId("detector").value.trim();
    if (!detector) return send("follow", { detector: null }, () => ["No longer following."]);
    drive("…", "follow", { detector, lost: byId("lost").value }, () => [`Following ${detector}.`]);
  });
  byId("resume").addEventListener("click", () => {
    send("resume", {}, () => [RESUMED]);
  });
  byId("stop").addEventListener("click", () => halt(head));
  addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && halt(head));
}

async function halt(head) {
  say("Stopping…");
  try {
    showStopped((await stop(head)).stopped);
    say("Stopped. Nothing moves until you press Resume.");
  } catch (refusal) {
    byId("unconfirmed").hidden = false;
    if (refusal.code === "stop_kept") {
      write(byId("unconfirmed"), refusal.message);
      return say("The stop is kept, but not confirmed. If the head still moves, cut the power.", "bad");
    }
    write(byId("unconfirmed"), `THE STOP IS NOT CONFIRMED, and the head may still move. ${refusal.message}`);
    say("The stop is not confirmed. Press Stop again, or cut the power.", "bad");
  }
}

function showStopped(stopped) {
  if (!stopped && !byId("resume").hidden && !awaited) say(RESUMED); // Perhaps by somebody else.
  if (!stopped && document.activeElement === byId("resume")) byId("stop").focus();
  byId("resume").hidden = !stopped;
  if (stopped) byId("unconfirmed").hidden = true;
}

export function showControls(state) {
  learner = state.learner;
  const ready = Boolean(learner && state.motor && !state.motor.stopped);
  const following = Boolean(learner?.following);
  if (state.motor) showStopped(state.motor.stopped);
  write(byId("learn"), learner?.activity === "learning" ? "Cancel learning" : "Learn");
  write(byId("follow"), following ? "End following" : "Follow");
  byId("learn").disabled = !ready;
  byId("follow").disabled = !ready && !following;
  byId("detector").disabled = byId("lost").hidden = following;
  if (following) byId("detector").value = learner.following;
}

function describeLook({ fixated, saccades, error_px, note }) {
  if (!fixated) return [note, "bad"];
  if (!saccades) return ["That point is already in the fovea.", "good"];
  return [`Centred in ${count(saccades, "saccade")}, ${number(error_px)} px from the middle.`, "good"];
}

function describeLearning({ moves, fields, good, note, warning }) {
  const learned = `Made ${count(moves, "move")}; the map has ${count(fields, "field")}.`;
  const tone = good ? "good" : note ? "bad" : "plain";
  return [`${learned} ${note || (good ? "It is good." : "It needs more.")} ${warning}`.trim(), tone];
}
