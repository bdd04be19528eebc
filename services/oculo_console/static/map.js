// The two-layer map, after Figure 10 of Chao, Lee and Lee (2010).
// A field has the same colour and number in both layers.

import { byId, number, svg, write } from "./dom.js";

const MIDDLE = 150;
const REACH = 132;
const SMALLEST_LABELLED = 9;

const layers = byId("layers");
let drawn = { fields: [] };

const offsetOf = (field, map) => [field.x - (map.width - 1) / 2, field.y - (map.height - 1) / 2];

/** The hue tells the field's direction from the centre. */
export function colourOf(field, map) {
  const [x, y] = offsetOf(field, map);
  return `oklch(0.76 0.14 ${Math.round((Math.atan2(y, x) * 180) / Math.PI + 380) % 360})`;
}

/** The largest of 1, 2, 2.5 or 5 times a power of ten that is no more than `most`. */
function roundDown(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2.5, 2].find((factor) => factor * power <= most) ?? 1);
}

const line = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, class: "grid" });
const tick = (x, y, text, anchor = "middle") => svg("text", { x, y, class: "tick", "text-anchor": anchor }, text);

function mark(map, index, [x, y], radius, labelled) {
  return svg(
    "g",
    {
      class: index < drawn.fields.length ? "field" : "field new",
      color: colourOf(map.fields[index], map),
      "data-field": index,
    },
    svg("circle", { cx: x, cy: y, r: radius }),
    svg("text", { x, y, class: labelled ? "label" : "label crowded" }, String(index + 1)),
  );
}

function drawSensory(map) {
  const halfDiagonalPx = Math.hypot(map.width, map.height) / 2;
  const farthestPx = map.fields.map((field) => Math.hypot(...offsetOf(field, map)) + field.radius_px);
  const scale = (MIDDLE - 2) / Math.max(1.1 * halfDiagonalPx, ...farthestPx);
  const [width, height] = [map.width * scale, map.height * scale];
  const stepPx = roundDown(halfDiagonalPx / 3.5);
  const ringsPx = Array.from({ length: Math.floor(halfDiagonalPx / stepPx) }, (_, ring) => (ring + 1) * stepPx);
  byId("sensory").replaceChildren(
    svg("rect", { x: MIDDLE - width / 2, y: MIDDLE - height / 2, width, height, class: "frame" }),
    ...ringsPx.map((px) => svg("circle", { cx: MIDDLE, cy: MIDDLE, r: px * scale, class: "grid" })),
    line(8, MIDDLE, 2 * MIDDLE - 8, MIDDLE),
    line(MIDDLE, 8, MIDDLE, 2 * MIDDLE - 8),
    ...map.fields.map((field, index) => {
      const centre = offsetOf(field, map).map((px) => MIDDLE + px * scale);
      const radius = field.radius_px * scale;
      return mark(map, index, centre, radius, radius >= SMALLEST_LABELLED);
    }),
    ...ringsPx.map((px) => tick(MIDDLE + 3, MIDDLE - px * scale - 2, number(px), "start")),
  );
}

function drawMotor(map) {
  // Each axis has its own scale, as its motor has its own gearing.
  const most = [0, 1].map((axis) => Math.max(0, ...map.fields.map((field) => Math.abs(field.move[axis]))));
  const across = (pan) => MIDDLE + (REACH * pan) / (most[0] || 1);
  const up = (tilt) => MIDDLE - (REACH * tilt) / (most[1] || 1);
  const [pans, tilts] = most.map((units) => (units ? [-1, 1].map((sign) => sign * roundDown(0.85 * units)) : []));
  const taken = [];
  byId("motor").replaceChildren(
    ...[0, ...pans].map((pan) => line(across(pan), 12, across(pan), 2 * MIDDLE - 12)),
    ...[0, ...tilts].map((tilt) => line(8, up(tilt), 2 * MIDDLE - 8, up(tilt))),
    ...map.fields.map((field, index) => {
      const [x, y] = [across(field.move[0]), up(field.move[1])];
      const roomy = taken.every((other) => Math.abs(other.x - x) > 17 || Math.abs(other.y - y) > 12);
      if (roomy) taken.push({ x, y });
      return mark(map, index, [x, y], 3, roomy);
    }),
    ...pans.map((pan) => tick(across(pan), 2 * MIDDLE - 2, number(pan))),
    ...tilts.map((tilt) => tick(2, up(tilt) - 3, number(tilt), "start")),
    tick(MIDDLE, 2 * MIDDLE - 2, "pan"),
    tick(2, MIDDLE - 3, "tilt", "start"),
  );
}

export function drawMap(map) {
  drawSensory(map);
  drawMotor(map);
  drawn = map;
  pick(undefined);
}

function pick(index) {
  for (const field of layers.querySelectorAll(".field")) {
    field.classList.toggle("picked", field.dataset.field === index);
  }
  const field = drawn.fields[index];
  let text = "Point at a field to see the move that it is linked to.";
  if (field) {
    const [pan, tilt] = field.move.map(number);
    text = `Field ${Number(index) + 1}, at (${Math.round(field.x)}, ${Math.round(field.y)}): pan ${pan}, tilt ${tilt}.`;
  } else if (!drawn.fields.length) {
    text = "The map is blank. Press Learn, or just click the picture.";
  }
  write(byId("field-detail"), text);
}

layers.addEventListener("pointerover", (event) => pick(event.target.closest(".field")?.dataset.field));
