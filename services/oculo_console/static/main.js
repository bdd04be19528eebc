// Starts each panel, and lets the user pick another head.

import "./activity.js";
import "./aiming.js";
import "./jog.js";
import { get, poll, token } from "./api.js";
import { byId, onChange } from "./dom.js";
import { watchDetections } from "./following.js";
import { headName, watchStatus } from "./head.js";
import { watchJobs } from "./jobs.js";
import { watchMap } from "./learning.js";
import { showPictures } from "./picture.js";
import { watchPresets } from "./presets.js";

const HEADS_PERIOD_MS = 2000;

const showHeads = onChange((heads) => {
  const names = [...new Set([...heads, headName])].sort();
  byId("head").replaceChildren(...names.map((name) => new Option(name, name, false, name === headName)));
  byId("head").hidden = names.length < 2;
  document.title = names.length < 2 ? "Oculo" : `${headName} · Oculo`;
});

byId("new-study").href = `studies?token=${encodeURIComponent(token)}`;

// A fresh page for each head, so that nothing of one head's can be shown or sent as another's.
byId("head").addEventListener("change", (event) => {
  const address = new URL(location);
  address.searchParams.set("head", event.target.value);
  location.assign(address);
});

watchStatus();
showPictures();
watchDetections();
watchPresets();
watchMap();
watchJobs();
poll(HEADS_PERIOD_MS, () => get("heads").then(showHeads));
