// Choosing a point or a box in the picture, by pointer or by keyboard.

import { byId, clamp, count, number } from "./dom.js";
import { followAt } from "./following.js";
import { drive, say } from "./head.js";
import { liveFrame, place } from "./picture.js";
import { onStop } from "./stop.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** On the screen. A hand that slips by less has clicked, and not asked for the longest zoom. */
const LEAST_DRAG_PX = 20;

const view = byId("view");

/** Points are shares of the picture's width and height. `corner` is where a box began. */
let [corner, cross] = [null, null];
let dragged = false;

const middleOf = (a, b) => a.map((share, axis) => (share + b[axis]) / 2);
const sidesOf = (a, b) => a.map((share, axis) => Math.abs(share - b[axis]));

function isBox(a, b) {
  const [width, height] = sidesOf(a, b);
  return Math.hypot(width * view.clientWidth, height * view.clientHeight) >= LEAST_DRAG_PX;
}

function show(from, to) {
  [corner, cross] = [from, to];
  byId("aim").hidden = byId("selection").hidden = true;
  if (corner && isBox(corner, cross))
    place(byId("selection"), middleOf(corner, cross), sidesOf(corner, cross));
  else if (cross) place(byId("aim"), cross);
}
const clear = () => show(null, null);

function choose(from, to) {
  clear();
  const frame = liveFrame();
  if (!frame) return say("The picture is not live, so nothing moved.", "bad");
  const inPixels = ([across, down]) => [across * frame.width, down * frame.height];
  // Pixel (0, 0) is the middle of the top left pixel, so the picture's edge is at -0.5.
  const [x, y] = inPixels(middleOf(from, to)).map((px) => px - 0.5);
  const box = isBox(from, to) ? inPixels(sidesOf(from, to)).map((px) => Math.max(px, 1)) : null;
  if (!box && followAt(x, y)) return;
  drive("look", { x, y, box, frame: frame.number }, { clock: frame.clock, describe: describeLook });
}

function describeLook({ fixated, saccades, error_px, note }) {
  if (!fixated || note) return [note, fixated ? "plain" : "bad"];
  if (!saccades) return ["That point is in the centre.", "good"];
  return [`Centred in ${count(saccades, "saccade")}, ${number(error_px)} px from the middle.`, "good"];
}

function pointOf(event) {
  const { left, top, width, height } = view.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => clamp(share, 0, 1));
}

view.addEventListener("pointerdown", (event) => {
  dragged = false;
  if (!event.isPrimary || event.button) return clear();
  view.setPointerCapture(event.pointerId);
  show(pointOf(event), pointOf(event));
});
view.addEventListener("pointermove", (event) => {
  if (!view.hasPointerCapture(event.pointerId)) return;
  if (corner) show(corner, pointOf(event));
  dragged ||= !corner || isBox(corner, cross);
});
view.addEventListener("pointerup", (event) => {
  dragged ||= !corner;
  if (corner && isBox(corner, pointOf(event))) choose(corner, pointOf(event));
  clear();
});
view.addEventListener("click", (event) => {
  // The second half of a double click would aim at a moving picture.
  if (!dragged && event.detail === 1) choose(pointOf(event), pointOf(event));
});

view.addEventListener("keydown", (event) => {
  const at = cross ?? [0.5, 0.5];
  const step = event.shiftKey ? 0.005 : 0.04;
  if (event.key in ARROWS)
    show(
      corner,
      at.map((share, axis) => clamp(share + step * ARROWS[event.key][axis], 0, 1)),
    );
  else if (event.key === " ") show(at, at);
  else if (event.key === "Enter" && cross) choose(corner ?? cross, cross);
  else return;
  event.preventDefault();
});

view.addEventListener("pointercancel", clear);
view.addEventListener("blur", clear);
onStop(clear);
