// The two-layer map, after Figure 10 of Chao, Lee and Lee (2010).
// A field has the same colour and number in both layers.

import { byId, number, setAttributes, svg, write } from "./dom.js";

/** Each layer's drawing is 320 by 260, about its middle. */
const [HALF_WIDTH, HALF_HEIGHT] = [160, 130];
const LABEL_ROOM = [34, 27];

const layers = byId("layers");
let drawn = { fields: [] };

const offsetOf = (field, map) => [field.x - (map.width - 1) / 2, field.y - (map.height - 1) / 2];

/** The hue tells the field's direction from the centre. */
function colourOf(field, map) {
  const [x, y] = offsetOf(field, map);
  return `oklch(0.76 0.14 ${Math.round((Math.atan2(y, x) * 180) / Math.PI + 380) % 360})`;
}

/** The largest of 1, 2, 2.5 or 5 times a power of ten that is no more than `most`. */
function roundDown(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2.5, 2].find((factor) => factor * power <= most) ?? 1);
}

const line = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, class: "grid" });
const tick = (x, y, text, anchor = "middle") =>
  svg("text", { x, y, class: "tick", "text-anchor": anchor }, text);

function sensoryLayer(map) {
  const offsets = map.fields.map((field) => offsetOf(field, map));
  const reachPx = [map.width, map.height].map((side, axis) =>
    Math.max(
      0.6 * side,
      ...map.fields.map((field, index) => Math.abs(offsets[index][axis]) + field.radius_px),
    ),
  );
  const scale = Math.min((HALF_WIDTH - 4) / reachPx[0], (HALF_HEIGHT - 4) / reachPx[1]);
  const [width, height] = [map.width * scale, map.height * scale];
  const ringsPx = [1, 2, 3].map((ring) => ring * roundDown(Math.hypot(map.width, map.height) / 7));
  return {
    centres: offsets.map((offset) => offset.map((px) => px * scale)),
    radii: map.fields.map((field) => field.radius_px * scale),
    grid: [
      svg("rect", { x: -width / 2, y: -height / 2, width, height, class: "frame" }),
      ...ringsPx.map((px) => svg("circle", { r: px * scale, class: "grid" })),
      line(-HALF_WIDTH, 0, HALF_WIDTH, 0),
      line(0, -HALF_HEIGHT, 0, HALF_HEIGHT),
    ],
    ticks: ringsPx.map((px) => tick(px * scale, 4, number(px))),
  };
}

function motorLayer(map) {
  // Each axis has its own scale, as its motor has its own gearing.
  const most = [0, 1].map((axis) => Math.max(0, ...map.fields.map((field) => Math.abs(field.move[axis]))));
  const across = (pan) => ((HALF_WIDTH - 32) * pan) / (most[0] || 1);
  const up = (tilt) => (-(HALF_HEIGHT - 22) * tilt) / (most[1] || 1);
  const [pans, tilts] = most.map((units) =>
    units ? [-1, 1].map((sign) => sign * roundDown(0.9 * units)) : [],
  );
  const [left, bottom] = [4 - HALF_WIDTH, HALF_HEIGHT - 4];
  return {
    centres: map.fields.map((field) => [across(field.move[0]), up(field.move[1])]),
    radii: map.fields.map(() => 2.5),
    grid: [
      ...[0, ...pans].map((pan) => line(across(pan), -HALF_HEIGHT, across(pan), HALF_HEIGHT)),
      ...[0, ...tilts].map((tilt) => line(-HALF_WIDTH, up(tilt), HALF_WIDTH, up(tilt))),
    ],
    ticks: [
      ...[0, ...pans].map((pan) => tick(across(pan), bottom, pan ? number(pan) : "pan")),
      ...[0, ...tilts].map((tilt) => tick(left, up(tilt) + 4, tilt ? number(tilt) : "tilt", "start")),
    ],
  };
}

/** The oldest fields that have room for a number, clear of the axis that bears the distances. */
function labelled(centres) {
  const apart = (a, b) => LABEL_ROOM.some((room, axis) => Math.abs(a[axis] - b[axis]) > room);
  const chosen = [];
  centres.forEach((centre, index) => {
    if (Math.abs(centre[1]) > 12 && chosen.every((other) => apart(centre, centres[other])))
      chosen.push(index);
  });
  return chosen;
}

export function drawMap(map) {
  const both = { sensory: sensoryLayer(map), motor: motorLayer(map) };
  const numbered = labelled(both.sensory.centres);
  for (const [id, { centres, radii, grid, ticks }] of Object.entries(both)) {
    const fields = centres.map(([cx, cy], index) =>
      svg("circle", {
        cx,
        cy,
        r: radii[index],
        color: colourOf(map.fields[index], map),
        class: index < drawn.fields.length ? "field" : "field new",
        "data-field": index,
      }),
    );
    const labels = numbered.map((index) => {
      const [x, y] = centres[index];
      return svg("text", { x, y, class: "label" }, String(index + 1));
    });
    byId(id).replaceChildren(...grid, ...fields, ...labels, ...ticks);
  }
  drawn = map;
  pick(undefined);
}

/** The sensory layer, over the picture. */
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

function pick(index) {
  for (const field of layers.querySelectorAll(".field")) {
    field.classList.toggle("picked", field.dataset.field === index);
  }
  const field = drawn.fields[index];
  let text = "Point at a field to see its move.";
  if (field) {
    const [pan, tilt] = field.move.map(number);
    const [x, y] = [field.x, field.y].map(Math.round);
    text = `Field ${Number(index) + 1}, at (${x}, ${y}): pan ${pan}, tilt ${tilt}.`;
  } else if (!drawn.fields.length) {
    text = "The map is blank. Press Learn, or just click the picture.";
  }
  write(byId("field-detail"), text);
}

layers.addEventListener("pointerover", (event) => pick(event.target.closest(".field")?.dataset.field));
