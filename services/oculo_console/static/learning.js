// The Learn button, and what has been learned: the map, its figures and the saccades.

import { get, poll } from "./api.js";
import { byId, count, number, onChange, onPress, write } from "./dom.js";
import { drive, headPath, onStatus, send, status } from "./head.js";
import { drawFields, drawMap } from "./map.js";
import { drawSaccades } from "./saccades.js";

const PERIOD_MS = 600;
const NEAR_PX = 200;

const showSaccades = onChange(drawSaccades);
let drawnVersion = null;

/** A map is as large as several frames, so it is fetched only while it can be seen. */
async function showMap() {
  const seen = byId("show-fields").checked || byId("map").getBoundingClientRect().top < innerHeight + NEAR_PX;
  const version = [status.learner, status.fields, status.moves, status.expected_miss_px].join();
  if (!seen || !status.learner || version === drawnVersion) return;
  const map = await get(`${headPath}/map/fields`);
  drawMap(map);
  drawFields(map);
  drawnVersion = version;
}

export const watchMap = () => poll(PERIOD_MS, showMap);

function describeLearning({ moves, fields, good, note, warning }) {
  const learned = `Made ${count(moves, "move")}; the map has ${count(fields, "field")}.`;
  const verdict = note || (good ? "It is good." : "It needs more.");
  const unsaved = status.saved ? "" : "It is NOT SAVED yet, and a restart now would lose it.";
  const tone = note || unsaved ? "bad" : good ? "good" : "plain";
  return [[learned, verdict, unsaved, warning].filter(Boolean).join(" "), tone];
}

onStatus((status) => {
  const figure = (id, value, unit = "") => write(byId(id), value == null ? "–" : number(value) + unit);
  figure("field-count", status.fields);
  figure("move-count", status.moves);
  figure("expected-miss", status.expected_miss_px, " px");
  figure("frame-rate", status.streaming ? status.fps : null, " fps");
  write(byId("saved"), status.moves ? (status.saved ? "Saved" : "Not saved") : "");
  byId("saved").classList.toggle("warning", !status.saved);
  if (status.units) write(byId("motor-units"), `moves in ${status.units}`);
  if (status.recent_saccades) showSaccades(status.recent_saccades);
  byId("cancel").hidden = status.activity !== "learning";
});

onPress(byId("learn"), () => drive("learn", {}, { describe: describeLearning }));
onPress(byId("cancel"), () => send("cancel"));
byId("show-fields").addEventListener("change", ({ target }) =>
  byId("view").classList.toggle("fields", target.checked),
);
