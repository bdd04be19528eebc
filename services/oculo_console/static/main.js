// Picks the head, and keeps every panel up to date.

import { get, poll } from "./api.js";
import { connectControls, showControls } from "./controls.js";
import { byId, number, onChange, write } from "./dom.js";
import { showJobs, showQueueFault } from "./jobs.js";
import { drawMap } from "./map.js";
import { drawFields, drawTarget, showPictures } from "./picture.js";
import { drawSaccades } from "./saccades.js";

const STATE_PERIOD_MS = 200;
const MAP_PERIOD_MS = 5000;
const QUEUE_PERIOD_MS = 1500;

const address = new URL(location);
const head = encodeURIComponent(address.searchParams.get("head") || document.body.dataset.head);

const showHeads = onChange((heads) => {
  const names = [...new Set([...heads, head])].sort();
  byId("head").replaceChildren(...names.map((name) => new Option(name, name, false, name === head)));
  byId("head").hidden = names.length < 2;
  document.title = names.length < 2 ? "Oculo" : `${head} · Oculo`;
});
const showFaults = onChange((faults) => {
  byId("faults").replaceChildren(
    ...faults.map((fault) => Object.assign(document.createElement("li"), { textContent: fault })),
  );
});
const showMap = onChange((map) => {
  drawMap(map);
  drawFields(map);
});
const showSaccades = onChange(drawSaccades);

function activity({ camera, motor, learner }) {
  if (motor?.stopped) return ["Stopped", "stopped"];
  if (!(camera?.streaming && motor && learner)) return ["Not ready", "faulty"];
  if (learner.paused) return ["Paused: somebody else moved the head", "active"];
  if (learner.following) return [`${learner.target ? "Following" : "Waiting for"} ${learner.following}`, "active"];
  return { idle: ["Ready", "idle"], looking: ["Looking", "active"], learning: ["Learning", "active"] }[
    learner.activity
  ];
}

function showState(state, [label, tone] = activity(state)) {
  const { camera, motor, learner } = state;
  const figure = (id, value, unit = "") => write(byId(id), value == null ? "–" : number(value) + unit);
  write(byId("activity"), label);
  document.body.dataset.tone = tone;
  figure("field-count", learner?.fields);
  figure("move-count", learner?.moves);
  figure("expected-miss", learner?.expected_miss_px, " px");
  figure("frame-rate", camera?.streaming ? camera.fps : null, " fps");
  if (motor) write(byId("motor-units"), `moves in ${motor.units}`);
  if (learner) showSaccades(learner.recent_saccades);
  drawTarget(learner?.target);
  showControls(state);
  showFaults([...new Set([...Object.values(state.faults), camera?.fault, learner?.fault])].filter(Boolean));
}

let mapAskedFor = null;

async function refresh() {
  const state = await get(`heads/${head}/state`);
  showState(state);
  if (!state.learner) return;
  // The period catches an imported map that happens to have as many fields and moves.
  const version = [state.learner.fields, state.learner.moves, Math.floor(Date.now() / MAP_PERIOD_MS)].join();
  if (version === mapAskedFor) return;
  await get(`heads/${head}/fields`).then(
    (map) => {
      showMap(map);
      mapAskedFor = version;
    },
    () => {}, // The next state names the fault.
  );
}

// A fresh page for each head, so that nothing of one head's can be shown or sent as another's.
byId("head").addEventListener("change", (event) => {
  address.searchParams.set("head", event.target.value);
  location.assign(address);
});

connectControls(head);
showPictures(head);
poll(STATE_PERIOD_MS, refresh, (refusal) => showState({ faults: [refusal.message] }, ["Offline", "faulty"]));
poll(QUEUE_PERIOD_MS, () => get("heads").then(showHeads).then(showJobs), showQueueFault);
