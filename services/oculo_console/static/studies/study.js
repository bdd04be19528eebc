// Which study is open, the requests about it, and keeping its edits saved.

import { request, sleep } from "../api.js";
import { byId, write } from "../dom.js";

const SAVE_AFTER_MS = 250;
const RETRY_MS = 700;
const PASSING = ["offline", "overtaken", "busy"];

const address = new URL(location);
const unfinished = new Set();

export let studyId = address.searchParams.get("study");
export let lastEditMs = -Infinity;

export const route = (path = "") => `studies/${encodeURIComponent(studyId)}${path}`;
export const ask = (method, path, body) => request(route(path), { method, body });
export const fetchFile = (path) => request(route(path), { read: (reply) => reply.blob() });

/** Each study is a page of its own, so nothing of one is left over in the next. */
export function openStudy(id) {
  address.searchParams.set("study", id);
  location.assign(address);
}

/** A study is made at its first file, so that a visit leaves no empty one behind. */
export async function ensureStudy() {
  if (studyId) return ask("GET", "");
  const study = await request("studies", { method: "POST" });
  address.searchParams.set("study", (studyId = study.id));
  history.replaceState(null, "", address);
  return study;
}

export function showFault(message) {
  write(byId("fault"), message);
  byId("fault").hidden = !message;
}

/** Wraps an event's handler, so that a refusal is shown. */
export const telling = (handle) => async (event) => {
  try {
    showFault("");
    await handle(event);
  } catch (error) {
    showFault(error.message);
  }
};

/** Rides out a restart of the console. */
export async function patiently(send) {
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!PASSING.includes(error.code)) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Until `work` ends, the study is not checked or queued, and leaving the page asks first. */
export async function whileUnfinished(work) {
  const mark = {};
  unfinished.add(mark);
  try {
    return await work();
  } finally {
    unfinished.delete(mark);
    lastEditMs = performance.now();
  }
}

export const isSettled = () => !unfinished.size;
addEventListener("beforeunload", (event) => isSettled() || event.preventDefault());

/** Call its `edited` at each edit. `save` then runs, one at a time, until nothing is `unsaved`. */
export function autosave(save) {
  let [due, saving] = [false, null];
  const saver = {
    unsaved: false,
    saved: () => saving,
    edited() {
      due = true;
      if (!saver.unsaved) saving = whileUnfinished(saveAll);
    },
  };
  async function saveAll() {
    saver.unsaved = true;
    while (due) {
      await sleep(SAVE_AFTER_MS);
      due = false;
      try {
        await patiently(save);
        showFault("");
      } catch (error) {
        showFault(`Your last edit is not saved. ${error.message} Reloading the page goes back to what is.`);
        await sleep(4 * RETRY_MS);
        due = true;
      }
    }
    saver.unsaved = false;
  }
  return saver;
}
