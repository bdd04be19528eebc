// What the last check made of the files: totals, notes, participants, and one trial's scanpath.

import { byId, count, html, svg, write } from "../dom.js";
import { withLinks } from "./options.js";
import { ask, fetchFile, telling } from "./study.js";

const MISSING_SHOWN = 30;
const MARGIN = 0.04;

const [participant, trial] = [byId("participant"), byId("trial")];
let [trials, missing, pictureUrl] = [[], new Set(), ""];
let latest = 0; // A slow answer about an earlier choice must not be drawn over a later one.

const figure = (amount) => amount.toLocaleString("en");

/** Returns the problem that the check found, if any. */
export async function showPreview() {
  const preview = await ask("GET", "/preview");
  const people = preview.participants;
  const total = (name) => people.reduce((sum, each) => sum + each[name], 0);
  const totals = {
    Participants: people.length,
    Trials: total("trials"),
    Stimuli: preview.stimuli,
    Fixations: total("fixations"),
  };
  missing = new Set(preview.missing_stimuli);
  byId("preview").hidden = !people.length;
  byId("totals").replaceChildren(
    ...Object.entries(totals).map(([name, n]) => html("div", {}, html("dt", {}, name), html("dd", {}, figure(n)))),
  );
  byId("notes").replaceChildren(...notes(preview, total("excluded")).map((note) => html("li", {}, ...withLinks(note))));
  byId("participants").replaceChildren(...people.map(personRow));
  offer(participant, people.map((each) => [each.participant, each.participant]));
  if (people.length) await showParticipant();
  return preview.problem;
}

function notes({ kinds, missing_stimuli, dropped, notes }, excluded) {
  const more = missing_stimuli.length - MISSING_SHOWN;
  const named = missing_stimuli.slice(0, MISSING_SHOWN).join(", ");
  return [
    `Read as: ${Object.entries(kinds).map(([kind, files]) => `${kind} (${count(files, "file")})`).join(", ")}.`,
    missing.size && `Missing stimuli: ${named}${more > 0 ? ` and ${more} more` : ""}.`,
    excluded && `Excluded: ${count(excluded, "trial")}.`,
    ...Object.entries(dropped).map(([reason, n]) => `Left out: ${count(n, "fixation")} ${reason}.`),
    ...notes,
  ].filter(Boolean);
}

function personRow(person, index) {
  const cells = [person.participant, person.group, ...[person.trials, person.excluded, person.fixations].map(figure)];
  const onclick = telling(() => {
    participant.selectedIndex = index;
    return showParticipant();
  });
  return html("tr", { onclick }, ...cells.map((text) => html("td", {}, text)));
}

/** Keeps the choice, if it is still among them. */
function offer(select, choices) {
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

async function showParticipant() {
  const [mine, index] = [++latest, participant.selectedIndex];
  const reply = await ask("GET", `/preview/participants/${index}`);
  if (mine !== latest) return;
  trials = reply.trials;
  byId("participants").querySelector(".chosen")?.classList.remove("chosen");
  byId("participants").rows[index].classList.add("chosen");
  const about = (t) => [t.stimulus, t.phase === "test" && "test", t.excluded && "excluded"].filter(Boolean).join(", ");
  offer(trial, trials.map((each) => [each.trial, `Trial ${each.trial}${about(each) && ": "}${about(each)}`]));
  await showTrial();
}

async function showTrial() {
  const [mine, shown] = [++latest, trials[trial.selectedIndex]];
  const picture = shown.picture !== null && (await fetchFile(`/preview/pictures/${shown.picture}`));
  if (mine !== latest) return;
  URL.revokeObjectURL(pictureUrl);
  pictureUrl = picture ? URL.createObjectURL(picture) : "";
  draw(shown);
  write(byId("scanpath-caption"), caption(shown));
}

function caption({ stimulus, excluded, picture, fixations, scanpath }) {
  const why = !stimulus ? "The trial names no stimulus."
    : missing.has(stimulus) ? `${stimulus} is missing.`
    : `The gaze can’t be placed on ${stimulus} yet.`;
  return [
    `${count(fixations, "fixation")}.`,
    scanpath.length < fixations && `Only the first ${scanpath.length} are drawn.`,
    fixations && "The first is blue, and longer ones are larger.",
    picture === null && why,
    excluded && `The trial is excluded for its ${excluded}.`,
  ].filter(Boolean).join(" ");
}

/** The view takes in the fixations that miss the stimulus, as those are how a wrong position shows. */
function draw({ size, scanpath }) {
  const [[left, width], [top, height]] = [0, 1].map((axis) => {
    const values = [...scanpath.map((fixation) => fixation[axis]), ...(size ? [0, size[axis]] : [])];
    const [least, most] = size ? [-size[axis], 2 * size[axis]] : [-Infinity, Infinity];
    if (!values.length) return [0, 1];
    const [from, to] = [Math.max(Math.min(...values), least), Math.min(Math.max(...values), most)];
    return [from, to - from || 1];
  });
  const side = Math.max(width, height);
  const margin = MARGIN * side;
  const circles = scanpath.map(([cx, cy, ms]) =>
    svg("circle", { cx, cy, r: (side / 60) * Math.sqrt(Math.min(Math.max(ms, 50), 1500) / 300) }));
  const view = [left - margin, top - margin, width + 2 * margin, height + 2 * margin];
  byId("scanpath").setAttribute("viewBox", view.join(" "));
  byId("scanpath").replaceChildren(
    ...(size ? [svg("image", { href: pictureUrl, width: size[0], height: size[1], preserveAspectRatio: "none" })] : []),
    svg("polyline", { points: scanpath.map(([x, y]) => `${x},${y}`).join(" ") }),
    ...circles.reverse(),
  );
}

participant.onchange = telling(showParticipant);
trial.onchange = telling(showTrial);
