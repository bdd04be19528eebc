// One bar for each recent fixation, as tall as the saccades that it took.

import { byId, count, svg, write } from "./dom.js";

const FEWEST_SLOTS = 40;
const SUMMARISED = 20;

export function drawSaccades(counts) {
  const most = Math.max(3, ...counts);
  const slot = 93 / Math.max(counts.length, FEWEST_SLOTS);
  const top = (saccades) => 96 - (86 * saccades) / most;
  const levels = most > 4 ? [0, Math.round(most / 2), most] : Array.from({ length: most + 1 }, (_, n) => n);
  byId("saccades").replaceChildren(
    ...levels.flatMap((level) => {
      const y = `${top(level)}%`;
      return [
        svg("line", { x1: "6%", x2: "100%", y1: y, y2: y, class: "grid" }),
        svg("text", { x: "4%", y, dy: 3, class: "tick", "text-anchor": "end" }, String(level)),
      ];
    }),
    ...counts.map((saccades, index) =>
      svg(
        "rect",
        {
          x: `${7 + index * slot}%`,
          y: `${top(saccades) - 1}%`,
          width: `${0.72 * slot}%`,
          height: `${top(0) - top(saccades) + 1}%`,
          rx: 1.5,
          class: saccades > 1 ? "bar several" : "bar",
        },
        svg("title", {}, count(saccades, "saccade")),
      ),
    ),
  );
  const latest = counts.slice(-SUMMARISED);
  const direct = latest.filter((saccades) => saccades <= 1).length;
  write(
    byId("saccade-summary"),
    latest.length
      ? `${direct} of the latest ${latest.length} needed no correction. The newest is on the right.`
      : "No fixations yet.",
  );
}
