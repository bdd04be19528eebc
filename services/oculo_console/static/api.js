// Every request that the pages make.

const RETRY_MS = 700;
const WATCH_TIMEOUT_MS = 6000;
const STOP_TIMEOUT_MS = 22000;

export const token = new URLSearchParams(location.search).get("token");
/** `slow` while the link is too slow for a whole picture. Polling then leaves it room. */
export const link = { slow: false };

const otherTabs = new BroadcastChannel("oculo-stop");
const inFlight = new Set();
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let latestClock = "0";

/** `code` is the server's, or else "offline" or "overtaken" (by a stop). */
export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const readJson = (reply) => (reply.status === 204 ? null : reply.json());

/**
 * Asks for `path` under /api/v1, and throws a Refusal if that fails. A `body` is sent as JSON, unless it
 * is a Blob. Unless `givesWay` is false, Stop in any tab aborts the request.
 */
export async function request(
  path,
  { method = "GET", body, headers, timeoutMs, read = readJson, givesWay = true } = {},
) {
  const controller = new AbortController();
  const timer = timeoutMs && setTimeout(() => controller.abort(), timeoutMs);
  if (givesWay) inFlight.add(controller);
  try {
    const reply = await fetch(`api/v1/${path}`, {
      method,
      body: body instanceof Blob ? body : JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}`, ...headers },
      priority: givesWay ? "auto" : "high",
      referrerPolicy: "strict-origin", // Under "no-referrer" some browsers hide the Origin too.
      signal: controller.signal,
    });
    latestClock = reply.headers.get("Oculo-Clock") ?? latestClock;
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
export const post = (path, body, clock = latestClock) =>
  request(path, { method: "POST", body, headers: { "Oculo-Clock": clock } });

export function stop(headPath) {
  giveWay();
  otherTabs.postMessage("stop");
  return request(`${headPath}/stop`, { method: "POST", timeoutMs: STOP_TIMEOUT_MS, givesWay: false });
}

/** Runs `step` again and again, one at a time, at most once in `periodMs`, and never in a hidden tab. */
export async function poll(periodMs, step, onRefusal = () => {}) {
  for (;;) {
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const due = sleep(link.slow ? 4 * periodMs : periodMs);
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
