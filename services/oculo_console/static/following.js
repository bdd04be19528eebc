// What to follow and how, and the detections over the picture.

import { get, poll } from "./api.js";
import { byId, html, onChange, onPress, write } from "./dom.js";
import { drive, headPath, onStatus, say, send, status } from "./head.js";
import { place } from "./picture.js";

const PERIOD_MS = 120;
/** Refusals that the status tells of, and that end by themselves. */
const PASSING = ["unfinished", "offline", "timeout", "no_frames", "unavailable", "unreachable", "busy"];
const NOTHING = { targets: [] };

const [detector, shot, showing] = ["detector", "shot", "show-detections"].map(byId);
const layer = byId("detections");

/** The detections on the screen, with the name of their detector. */
let drawn = NOTHING;

const sidesOf = (target) => target.box ?? [target.size_px, target.size_px];

/** The smallest whose box holds this pixel: of two that overlap, the other can be clicked elsewhere. */
function targetAt(x, y) {
  const holds = (target) =>
    [x - target.x, y - target.y].every((px, axis) => 2 * Math.abs(px) <= sidesOf(target)[axis]);
  return drawn.targets.filter(holds).sort((a, b) => a.size_px - b.size_px)[0];
}

const follow = (name, at) =>
  drive("follow", { detector: name, at, shot: shot.value, lost: byId("lost").value });

/** Follows the detection that is shown at this pixel. False if there is none. */
export function followAt(x, y) {
  const target = targetAt(x, y);
  if (target) follow(drawn.detector, [target.x, target.y]);
  return Boolean(target);
}

function draw(found) {
  drawn = found;
  const subject =
    found.detector === status.following && status.target && nearest(found.targets, status.target);
  while (layer.children.length > found.targets.length) layer.lastChild.remove();
  found.targets.forEach((target, index) => {
    const box = layer.children[index] ?? layer.appendChild(html("div", {}, html("span")));
    const shares = ([across, down]) => [across / found.width, down / found.height];
    const name = [target.kind || found.detector, target.label].filter(Boolean).join(" ");
    box.className = target === subject ? "subject" : "";
    write(box.firstChild, target === subject && status.shot !== "keep" ? `${name} · ${status.shot}` : name);
    place(box, shares([target.x + 0.5, target.y + 0.5]), shares(sidesOf(target)));
  });
}

function nearest(targets, [x, y]) {
  const distance = (target) => Math.hypot(target.x - x, target.y - y);
  return targets
    .filter((target) => distance(target) <= target.size_px)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** Of what a program feeds, the status tells only where the subject is. */
function detect(name) {
  if (name !== "fed") return get(`${headPath}/detections?${new URLSearchParams({ detector: name })}`);
  const {
    size: [width, height],
    target,
  } = status;
  return { width, height, targets: target ? [{ x: target[0], y: target[1], size_px: width / 12 }] : [] };
}

async function showDetections() {
  const name = detector.value;
  const wanted = () => showing.checked && status.streaming && name === detector.value;
  const found = wanted() && (await detect(name));
  draw(found && wanted() ? { ...found, detector: name } : NOTHING);
}

export const watchDetections = () =>
  poll(PERIOD_MS, showDetections, (refusal) => {
    draw(NOTHING);
    if (PASSING.includes(refusal.code)) return;
    showing.checked = false;
    say(refusal.message, "bad");
  });

const listDetectors = onChange((names) => {
  const chosen = detector.value;
  detector.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
});

/** Whoever gave the order, the form comes to show it. */
const showOrder = onChange((following, followedShot) => {
  if (!following) return;
  [detector.value, shot.value, showing.checked] = [following, followedShot, true];
});

onStatus(({ detectors, following, shot: followedShot, speeds, pose }) => {
  if (detectors) listDetectors([...new Set([...detectors, following ?? detector.value])].filter(Boolean));
  showOrder(following, followedShot);
  shot.disabled = Boolean(pose && !speeds?.zoom);
  if (shot.disabled) shot.value = "keep";
  write(byId("follow"), following === detector.value ? "Apply" : "Follow");
  byId("unfollow").hidden = !following;
});

detector.addEventListener("change", () => (showing.checked = true));
byId("following").addEventListener("submit", (event) => {
  event.preventDefault();
  follow(detector.value, detector.value === status.following ? status.target : null);
});
onPress(byId("unfollow"), () => send("follow", { detector: null }));
