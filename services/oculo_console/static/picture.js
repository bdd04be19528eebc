// The live picture, what is drawn over it, and choosing a point in it.

import { get, poll } from "./api.js";
import { byId, say, setAttributes, svg, write } from "./dom.js";
import { colourOf } from "./map.js";

const PERIOD_MS = 40;
const STALE_MS = 1500;
const WIDEST_PX = 1280;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const view = byId("view");
const canvas = byId("picture");
const overlay = byId("overlay");

/** The frame on the canvas: its number, width and height, and when it came by each side's clock. */
let shown = null;
let staleTimer;
let cross = null;

export function showPictures(head) {
  poll(PERIOD_MS, () => showNext(head), (refusal) => showStale(refusal.message));
}

async function showNext(head) {
  const wantedPx = Math.ceil((view.clientWidth * devicePixelRatio) / 640) * 640;
  const query = new URLSearchParams({ max_width: Math.min(wantedPx || 640, WIDEST_PX) });
  if (shown) query.set("after", shown.number);
  const [headers, jpeg] = await get(`heads/${head}/picture?${query}`, async (reply) => [
    reply.headers,
    await reply.blob(),
  ]);
  const bitmap = await createImageBitmap(jpeg).catch(() => null);
  if (!bitmap) return; // One damaged frame is skipped; many leave the picture stale.

  // Nothing below waits, so a click can never see one frame's pixels with another's number.
  const frame = JSON.parse(headers.get("Oculo-Frame"));
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
  if (frame.width !== shown?.width || frame.height !== shown?.height) {
    overlay.setAttribute("viewBox", `-0.5 -0.5 ${frame.width} ${frame.height}`);
    view.style.setProperty("--shape", frame.width / frame.height);
  }
  shown = { ...frame, clockS: Number(headers.get("Oculo-Clock")), atMs: performance.now() };
  view.classList.remove("stale");
  clearTimeout(staleTimer);
  staleTimer = setTimeout(showStale, STALE_MS, "The picture is not live.");
}

function showStale(reason) {
  clearTimeout(staleTimer);
  view.classList.add("stale");
  write(byId("no-picture"), reason);
}

/** Calls `look` with a point that the user chose, and the frame that they chose it in. */
export function onPoint(look) {
  async function choose(across, down) {
    if (!shown || view.classList.contains("stale") || performance.now() - shown.atMs > STALE_MS) {
      return say("The picture is not live, so nothing moved.", "bad");
    }
    const point = pixelAt(across, down);
    place(byId("aim"), point);
    setTimeout(() => cross || place(byId("aim"), null), 400);
    await look({ x: point[0], y: point[1], frame: shown.number, clock_s: shown.clockS });
  }

  view.addEventListener("click", (event) => {
    if (event.detail > 1) return; // The second half of a double click would aim at a moving picture.
    const box = canvas.getBoundingClientRect();
    cross = null;
    choose((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  });
  view.addEventListener("keydown", (event) => {
    if (event.key in ARROWS && shown) {
      const step = event.shiftKey ? 0.005 : 0.04;
      cross = (cross ?? [0.5, 0.5]).map((share, axis) => clamp(share + step * ARROWS[event.key][axis]));
      place(byId("aim"), pixelAt(...cross));
    } else if (event.key === "Enter" && cross) {
      choose(...cross);
      cross = null;
    } else return;
    event.preventDefault();
  });
  view.addEventListener("blur", () => place(byId("aim"), (cross = null)));
}

const clamp = (share) => Math.min(Math.max(share, 0), 1);

/** Pixel (0, 0) is the middle of the top left pixel, so the picture's edge is at -0.5. */
const pixelAt = (across, down) => [clamp(across) * shown.width - 0.5, clamp(down) * shown.height - 0.5];

/** Puts a marker on a pixel, at a size that does not depend on the screen's; null hides it. */
function place(marker, pixel) {
  marker.setAttribute("visibility", pixel && shown ? "visible" : "hidden");
  if (pixel && shown) marker.setAttribute("transform", `translate(${pixel}) scale(${shown.width / view.clientWidth})`);
}

export const drawTarget = (pixel) => place(byId("target"), pixel);

export function drawFields(map) {
  // The map keeps the size that it last moved at, which need not be the camera's now.
  byId("retina").setAttribute("viewBox", `-0.5 -0.5 ${map.width} ${map.height}`);
  setAttributes(byId("fovea"), { cx: (map.width - 1) / 2, cy: (map.height - 1) / 2, r: map.fovea_px });
  byId("overlay-fields").replaceChildren(
    ...map.fields.map((field) =>
      svg("circle", { cx: field.x, cy: field.y, r: field.radius_px, color: colourOf(field, map) }),
    ),
  );
}

byId("show-fields").addEventListener("change", (event) => {
  view.classList.toggle("bare", !event.target.checked);
});
