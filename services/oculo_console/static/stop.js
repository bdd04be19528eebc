// Stop and Resume, and the banner for a stop that the motor has not confirmed.

import { stop } from "./api.js";
import { byId, onPress } from "./dom.js";
import { headPath, onStatus, refresh, say, send, status } from "./head.js";

/** This tab's stop failed, and no status has shown a stop since. The status can't tell of one that never arrived. */
let lost = false;

const listeners = [];
export const onStop = (listener) => listeners.push(listener);

async function halt() {
  for (const listener of listeners) listener();
  say("Stopping…");
  try {
    await stop(headPath);
    lost = false;
    say("");
  } catch (refusal) {
    lost = true;
    showStop(status);
    say(refusal.code === "stop_kept" ? "" : refusal.message, "bad");
  }
  refresh();
}

let unconfirmed = false;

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
