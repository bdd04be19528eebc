// Stop and Resume, and the banner for a stop that the motor has not confirmed.

import { stop } from "./api.js";
import { byId, onPress } from "./dom.js";
import { headPath, onStatus, refresh, say, send, status } from "./head.js";

const PATIENCE_MS = 1500;

/** This tab's stop has failed or is overdue. No status can tell of a stop that never arrived. */
let lost = false;
/** The stop is kept, and the motor can't be heard. It holds while the console is away too. */
let unconfirmed = false;

const listeners = [];
export const onStop = (listener) => listeners.push(listener);

async function halt() {
  for (const listener of listeners) listener();
  say("Stopping…");
  const overdue = setTimeout(setLost, PATIENCE_MS, true);
  try {
    await stop(headPath);
    setLost(false);
    say("The motor has confirmed the stop.");
  } catch (refusal) {
    setLost(true);
    say(refusal.code === "stop_kept" ? "The stop is kept, and no move will begin." : refusal.message, "bad");
  }
  clearTimeout(overdue);
  refresh();
}

function setLost(value) {
  lost = value;
  showStop(status);
}

function showStop({ offline, stopped, pose }) {
  if (!offline) unconfirmed = Boolean(stopped && !pose);
  byId("unconfirmed").hidden = !(lost || unconfirmed);
  if (!stopped && document.activeElement === byId("resume")) byId("stop").focus();
  byId("resume").hidden = !stopped;
}

onStatus((latest) => {
  if (latest.stopped) lost = false;
  showStop(latest);
});
byId("stop").addEventListener("click", halt);
addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && halt());
onPress(byId("resume"), () => send("resume"));
