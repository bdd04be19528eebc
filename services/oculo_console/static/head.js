// The head that this page is for: its latest status, and sending it commands.

import { get, poll, post } from "./api.js";
import { byId, write } from "./dom.js";

const STATUS_PERIOD_MS = 250;
const OUTCOME_MS = { good: 6000, plain: 6000, bad: 15000 };

/** For refusals whose own message speaks to someone at a command line. */
const KINDER = {
  stopped: ["Refused: the head is stopped.", "bad"],
  stale_frame: ["The head was still moving in that picture. Click again now.", "plain"],
  busy: ["The head was busy. Try again when it has finished.", "plain"],
  cancelled: ["Cancelled. What it had learned is kept.", "plain"],
};

export const headName = new URLSearchParams(location.search).get("head") || document.body.dataset.head;
export const headPath = `heads/${encodeURIComponent(headName)}`;

const unknown = (fault) => ({ offline: true, faults: [fault], services: {} });

/** As the API gives it. Whatever is not known is null or absent. */
export let status = unknown("");

const watchers = [];
let [asked, answered] = [0, 0];
let awaited = null;
let outcomeTimer;

/** Everything that the page says of the head is drawn by these, from the status alone. */
export const onStatus = (watcher) => watchers.push(watcher);

const situation = () => [status.stopped, status.activity, status.following].join();

export async function refresh() {
  const turn = ++asked;
  const latest = await get(`${headPath}/status`).catch((refusal) =>
    refusal.code === "overtaken" ? null : unknown(refusal.message),
  );
  if (!latest || turn < answered) return;
  const before = situation();
  [answered, status] = [turn, latest];
  if (situation() !== before) say("");
  for (const watcher of watchers) watcher(status);
}

export const watchStatus = () => poll(STATUS_PERIOD_MS, refresh);

/** What came of this tab's last command. It goes after a while, or when the head does something else. */
export function say(text, tone = "plain") {
  byId("outcome").className = tone;
  write(byId("outcome"), text);
  clearTimeout(outcomeTimer);
  if (text) outcomeTimer = setTimeout(say, OUTCOME_MS[tone], "");
}

export function sayRefusal(refusal) {
  if (refusal.code !== "overtaken") say(...(KINDER[refusal.code] ?? [refusal.message, "bad"]));
}

/** `describe` turns the reply into the arguments of `say`. */
export async function send(command, body, { describe = () => [""], clock } = {}) {
  say("");
  try {
    const reply = await post(`${headPath}/${command}`, body, clock).finally(refresh);
    say(...describe(reply));
  } catch (refusal) {
    sayRefusal(refusal);
  }
}

/** Like `send`, but one at a time: impatient clicks must not use up the picture's connections. */
export async function drive(command, body, options) {
  const order = JSON.stringify([command, body]);
  if (awaited) return order === awaited || say(...KINDER.busy);
  awaited = order;
  await send(command, body, options);
  awaited = null;
}

/** For the commands that go to a view. */
export const describeArrival = ({ reached, note }) => [reached ? "" : note, "bad"];
