// The jog pad and the zoom. The head moves only while something is held.

import { ARROWS } from "./aiming.js";
import { post, sleep } from "./api.js";
import { byId, number, onPress, write } from "./dom.js";
import { describeArrival, drive, headPath, onStatus, sayRefusal } from "./head.js";
import { onStop } from "./stop.js";

/** The head halts by itself a second after the last order, so a lost page or link leaves nothing running. */
const RENEW_MS = 250;
const [KEY_REACH, FINE_KEY_REACH, ZOOM_SPEED, DEAD_REACH] = [0.6, 0.3, 0.5, 0.12];
const STILL = { pan: 0, tilt: 0, zoom: 0 };

const pad = byId("pad");
const keys = new Set();

let wanted = STILL;
/** The element that a pointer is holding. */
let held = null;
let sending = false;
let wake = () => {};

/** One order at a time, so that the one that ends a jog is the last to arrive. */
async function renew() {
  sending = true;
  for (let sent = null; sent !== STILL || wanted !== STILL;) {
    sent = wanted;
    const due = Promise.race([sleep(RENEW_MS), new Promise((resolve) => (wake = resolve))]);
    await post(`${headPath}/jog`, sent).catch((refusal) => {
      if (sent !== STILL) sayRefusal(refusal);
      release();
    });
    if (sent !== STILL) await due;
  }
  sending = false;
}

function jog(change) {
  const speeds = { ...wanted, ...change };
  wanted = Object.values(speeds).some(Boolean) ? speeds : STILL;
  if (wanted === STILL) wake();
  else if (!sending) renew();
}

/** By shares of the pad's radius. Speed grows as their square, for fine control near the middle. */
function push(right, down) {
  const reach = Math.hypot(right, down);
  const [x, y] = [right, down].map((share) => share / Math.max(reach, 1));
  const gain = reach < DEAD_REACH ? 0 : Math.min(reach, 1);
  byId("knob").style.translate = `${70 * x}% ${70 * y}%`;
  jog({ pan: x * gain, tilt: -y * gain });
}

/** Lets go of everything, so that only a new press moves the head again. */
function release() {
  keys.clear();
  held = null;
  push(0, 0);
  jog(STILL);
}

function whileHeld(element, act) {
  element.addEventListener("pointerdown", (event) => {
    if (event.button || element.closest(":disabled")) return;
    element.setPointerCapture(event.pointerId);
    held = element;
    act(event);
  });
  element.addEventListener("pointermove", (event) => held === element && act(event));
  for (const ending of ["pointerup", "pointercancel"]) element.addEventListener(ending, release);
  element.addEventListener("contextmenu", (event) => event.preventDefault()); // A phone's long press.
  element.addEventListener("blur", () => (held && held !== element) || release());
}

whileHeld(pad, (event) => {
  const { left, top, width } = pad.getBoundingClientRect();
  push((2 * (event.clientX - left)) / width - 1, (2 * (event.clientY - top)) / width - 1);
});

function onArrow(event) {
  if (!(event.key in ARROWS) || pad.closest(":disabled")) return;
  event.preventDefault();
  if (event.repeat) return;
  keys[event.type === "keydown" ? "add" : "delete"](event.key);
  const reach = event.shiftKey ? FINE_KEY_REACH : KEY_REACH;
  push(...[0, 1].map((axis) => reach * [...keys].reduce((sum, key) => sum + ARROWS[key][axis], 0)));
}
pad.addEventListener("keydown", onArrow);
pad.addEventListener("keyup", onArrow);

for (const [button, zoom] of [
  [byId("zoom-in"), ZOOM_SPEED],
  [byId("zoom-out"), -ZOOM_SPEED],
]) {
  whileHeld(button, () => jog({ zoom }));
  button.addEventListener(
    "keydown",
    ({ key, repeat }) => [" ", "Enter"].includes(key) && !repeat && jog({ zoom }),
  );
  button.addEventListener("keyup", release);
}
for (const button of byId("factors").children) {
  onPress(button, () => drive("zoom", { factor: Number(button.value) }, { describe: describeArrival }));
}

addEventListener("blur", release);
document.addEventListener("visibilitychange", release);
onStop(release);

function inWords([right, up]) {
  const turns = [
    [right, "right", "left"],
    [up, "up", "down"],
  ]
    .filter(([degrees]) => Math.abs(degrees) >= 0.05)
    .map(([degrees, more, less]) => `${Math.abs(degrees).toFixed(1)}° ${degrees > 0 ? more : less}`);
  return turns.join(", ") || "At home";
}

onStatus(({ degrees, magnification, zoom, pose }) => {
  if (pad.closest(":disabled")) release(); // A disabled button is not told when it is let go.
  write(byId("pointing"), degrees ? inWords(degrees) : "");
  const unknown = pose && zoom === null ? "No zoom" : "–";
  write(byId("magnification"), magnification ? `${number(magnification)}×` : unknown);
  byId("lens").disabled = zoom === null;
});
