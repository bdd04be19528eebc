// Saved views.

import { get, poll } from "./api.js";
import { askingButton, byId, html, onChange, onPress, write } from "./dom.js";
import { describeArrival, drive, headPath, send } from "./head.js";

const PERIOD_MS = 2000;

const list = byId("presets");
const field = byId("preset-name");

let saved = [];

const isHome = (name) => name.toLowerCase() === "home";

function row(name) {
  const go = html("button", { type: "button", className: "go", title: name }, html("span", {}, name));
  onPress(go, () => drive("presets/go", { name }, { describe: describeArrival }));
  const remove = askingButton("Delete", name, () => send("presets/delete", { name }).then(showPresets));
  return html("li", {}, go, ...(saved.includes(name) ? [remove] : []));
}

const draw = onChange((names) => {
  list.replaceChildren(...[names.find(isHome) ?? "Home", ...names.filter((name) => !isHome(name))].map(row));
});

async function showPresets() {
  saved = await get(`${headPath}/presets`).then(
    (presets) => presets.map(({ name }) => name),
    () => saved, // The status names the fault.
  );
  draw(saved);
  labelSave();
}

function labelSave() {
  const taken = saved.some((name) => name.toLowerCase() === field.value.trim().toLowerCase());
  write(byId("save-preset"), taken ? "Replace" : "Save");
}

export const watchPresets = () => poll(PERIOD_MS, showPresets);

field.addEventListener("input", labelSave);
byId("edit-presets").addEventListener("change", (event) =>
  list.classList.toggle("editing", event.target.checked),
);
byId("new-preset").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = field.value.trim();
  function describe() {
    field.value = "";
    return [`Saved “${name}”.`, "good"];
  }
  await drive("presets/save", { name }, { describe });
  showPresets();
});
