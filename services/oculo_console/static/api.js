// Every request that the page makes.

const RETRY_MS = 700;
const WATCH_TIMEOUT_MS = 6000;
const STOP_TIMEOUT_MS = 22000;

const token = new URLSearchParams(location.search).get("token");
const otherTabs = new BroadcastChannel("oculo-stop");
const inFlight = new Set();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let clockS = 0;

/** `code` is the server's, or else "offline" or "overtaken" (by a stop). */
export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

async function request(path, { body, timeoutMs, read = (reply) => reply.json(), givesWay = true }) {
  const controller = new AbortController();
  const timer = timeoutMs && setTimeout(() => controller.abort(), timeoutMs);
  if (givesWay) inFlight.add(controller);
  try {
    const reply = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}` },
      priority: givesWay ? "auto" : "high",
      referrerPolicy: "strict-origin", // Under "no-referrer" some browsers hide the Origin too.
      signal: controller.signal,
    });
    clockS = Number(reply.headers.get("Oculo-Clock") ?? clockS);
    if (reply.ok) return await read(reply);
    const { code, message } = await reply.json();
    throw new Refusal(code, message);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (controller.signal.reason === "overtaken") throw new Refusal("overtaken", "Stop was pressed.");
    throw new Refusal("offline", "The console does not answer. Check that Oculo is running.");
  } finally {
    clearTimeout(timer);
    inFlight.delete(controller);
  }
}

/** A browser opens only six connections to a host, for all its tabs, and a stop must not queue for one. */
function giveWay() {
  for (const controller of inFlight) controller.abort("overtaken");
}
otherTabs.onmessage = giveWay;

export const get = (path, read) => request(path, { read, timeoutMs: WATCH_TIMEOUT_MS });

/** Echoes the console's clock, so that the console can refuse a command that was held up on its way. */
export const post = (path, fields = {}) => request(path, { body: { clock_s: clockS, ...fields } });

export function stop(head) {
  giveWay();
  otherTabs.postMessage("stop");
  return request(`heads/${head}/stop`, { body: {}, timeoutMs: STOP_TIMEOUT_MS, givesWay: false });
}

/** Runs `step` again and again, one at a time, at most once in `periodMs`, and never in a hidden tab. */
export async function poll(periodMs, step, onRefusal) {
  for (;;) {
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const due = sleep(periodMs);
    try {
      await step();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      else if (error.code !== "overtaken") onRefusal(error);
      await sleep(error.code === "overtaken" ? RETRY_MS / 4 : RETRY_MS);
    }
    await due;
  }
}
