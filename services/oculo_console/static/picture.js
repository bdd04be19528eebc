// The live picture, at the largest size that the link can keep live.

import { get, link, poll } from "./api.js";
import { byId, write } from "./dom.js";
import { headPath } from "./head.js";

const PERIOD_MS = 40;
const STALE_MS = 1500;
const WIDTHS_PX = [160, 240, 320, 480, 640, 960, 1280];
/** A frame should take between these to download. Each width has about twice the bytes of the one before. */
const [QUICK_MS, SLOW_MS] = [100, 300];

const view = byId("view");
const canvas = byId("picture");

/** The frame on the canvas: its number, width and height, and when it came by each side's clock. */
let shown = null;
let staleTimer;
let size = WIDTHS_PX.indexOf(320);
let downloadMs = 0;

export const showPictures = () => poll(PERIOD_MS, showNext, (refusal) => showStale(refusal.message));

/** The frame on the screen, or null if that is too old to aim from. */
export const liveFrame = () =>
  shown && !view.classList.contains("stale") && performance.now() - shown.atMs <= STALE_MS ? shown : null;

// Only the body's time on the network counts: a distant console or a slow camera is no reason to shrink it.
new PerformanceObserver((entries) => {
  for (const { name, responseStart, responseEnd } of entries.getEntries()) {
    if (name.includes("/frame?") && responseStart)
      downloadMs = (downloadMs + responseEnd - responseStart) / 2;
  }
}).observe({ type: "resource" });

function chooseSize() {
  const usefulPx = Math.min(view.clientWidth * devicePixelRatio, shown.width, WIDTHS_PX.at(-1));
  const largest = WIDTHS_PX.findIndex((width) => width >= usefulPx);
  const wanted = Math.max(0, size + (downloadMs < QUICK_MS) - (downloadMs > SLOW_MS));
  const next = Math.min(wanted, largest);
  downloadMs *= 2 ** (next - size);
  size = next;
  link.slow = size < largest && downloadMs >= QUICK_MS;
}

async function showNext() {
  const query = new URLSearchParams({ max_width: WIDTHS_PX[size] });
  if (shown) query.set("after", shown.number);
  const read = async (reply) => [reply.headers, await reply.blob()];
  const [headers, jpeg] = await get(`${headPath}/frame?${query}`, read).catch((refusal) => {
    if (refusal.code === "offline") size = 0; // The link may have become too slow for this size to arrive.
    throw refusal;
  });
  const bitmap = await createImageBitmap(jpeg).catch(() => null);
  if (!bitmap) return; // One damaged frame is skipped; many leave the picture stale.

  // Nothing below waits, so a click can never see one frame's pixels with another's number.
  const frame = JSON.parse(headers.get("Oculo-Frame"));
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
  view.style.setProperty("--shape", frame.width / frame.height);
  shown = { ...frame, clock: headers.get("Oculo-Clock"), atMs: performance.now() };
  view.classList.remove("stale");
  clearTimeout(staleTimer);
  staleTimer = setTimeout(showStale, STALE_MS, "The picture is not live.");
  chooseSize();
}

function showStale(reason) {
  clearTimeout(staleTimer);
  view.classList.add("stale");
  write(byId("no-picture"), reason);
}

/** Puts an element over the picture, by its middle and its size in shares of the picture's sides. */
export function place(element, [across, down], [width, height] = [0, 0]) {
  const shares = { left: across - width / 2, top: down - height / 2, width, height };
  for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
  element.hidden = false;
}
