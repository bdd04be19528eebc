"""How soon a settle returns, and whether ever too soon, by the simulator's ground truth.

python -m benchmarks.settling
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np

from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.timed_head import Settled, TimedHead

DELAY_S = 0.2
LEVEL, DIM, WORN, ZOOM = (
    replace(presets.preset(n), delay_s=DELAY_S) for n in ("level", "dim", "worn", "zoom")
)
DIM_ZOOM = replace(ZOOM, light=DIM.light, noise=DIM.noise)
HARSH = {"blotches": 4, "flicker": 0.1}

# The rig, its sensor's flaws, what happens, and at which share of the zoom.
CASES = {
    "Bright": (LEVEL, {}, "turn", 0),
    "Dim": (DIM, {}, "turn", 0),
    "Dim, noise 15": (replace(DIM, noise=15), {}, "turn", 0),
    "Dim, blotchy noise": (DIM, {"blotches": 4}, "turn", 0),
    "Dim, flicker": (DIM, {"flicker": 0.1}, "turn", 0),
    "Dim, noise 15, blotches, flicker": (replace(DIM, noise=15), HARSH, "turn", 0),
    "Dim, moves of 3 px": (DIM, {}, "nudge", 0),
    "Dim, noise 15, blotches, flicker, moves of 3 px": (replace(DIM, noise=15), HARSH, "nudge", 0),
    "Dim, motor reports early": (replace(DIM, speed_deg_s=20), {}, "early", 0),
    "Dim, 20x, motor reports early": (replace(DIM_ZOOM, speed_deg_s=3), {}, "early", 1),
    "10 frames a second": (replace(LEVEL, fps=10), {}, "turn", 0),
    "60 frames a second": (replace(LEVEL, fps=60), {}, "turn", 0),
    "1080p": (replace(LEVEL, width=1920, height=1080, fps=10), {}, "turn", 0),
    "Accelerating": (ZOOM, {}, "turn", 0),
    "Accelerating, 20x": (ZOOM, {}, "turn", 1),
    "Ringing": (WORN, {}, "turn", 0),
    "Ringing, 10 frames a second": (replace(WORN, fps=10), {}, "turn", 0),
    "Ringing, 60 frames a second": (replace(WORN, fps=60), {}, "turn", 0),
    "Ringing, dim": (replace(WORN, light=DIM.light, noise=DIM.noise), {}, "turn", 0),
    "Ringing, 20x": (replace(ZOOM, ringing_deg=0.3), {}, "turn", 1),
    "Ringing, 20x, dim": (replace(DIM_ZOOM, ringing_deg=0.3), {}, "turn", 1),
    "Zoom by 4%": (ZOOM, {}, "zoom", 0),
    "Zoom by 4%, dim": (DIM_ZOOM, {}, "zoom", 0),
    "Zoomed a moment ago, dim": (DIM_ZOOM, {}, "zoomed", 0),
    "Still zooming": (ZOOM, {}, "zooming", 0),
    "Still zooming, dim": (DIM_ZOOM, {}, "zooming", 0),
}


def trial(case: str, panorama: str, seed: int, moves: int) -> list[Settled]:
    """The delay is learned at the widest view, from three moves that are not counted."""
    rig, flaws, kind, share = CASES[case]
    head, random = TimedHead(rig, world.load(panorama), seed, **flaws), np.random.default_rng(seed)
    head.sim.world.things = []
    head.wander(random)
    for by_deg in (3, -6, 3):
        head.turn((by_deg, 0))
    head.sim.zoom_to(share)
    head.wait(3)
    return [_act(head, kind, random, long=bool(move % 2)) for move in range(moves)]


def _act(head: TimedHead, kind: str, random: np.random.Generator, long: bool) -> Settled:
    sim = head.sim
    if kind in ("turn", "nudge", "early"):
        px = 3 if kind == "nudge" else random.uniform(100, 300) if long else random.uniform(6, 20)
        way = np.abs(random.normal(size=2)) * np.where(sim.motor_deg > 0, -1, 1)
        by_deg = way / np.linalg.norm(way) * px * sim.optics.fov_deg / 640
        if kind != "early":
            return head.turn(by_deg)
        head.frame(None, None)
        sim.go(sim.motor_deg + by_deg)
        return head.timed_settle()
    shares = np.linspace(0, 1, 200)
    powers = [sim.rig.magnification(share) for share in shares]
    if kind == "zoom":
        return head.zoom(float(np.interp(1.04 * sim.rig.magnification(sim.zoom), powers, shares)))
    sim.zoom_to(
        random.uniform(0, 0.1) if sim.zoom > 0.3 else random.uniform(0.5, 0.7), random.uniform(0.3, 1)
    )
    head.wait(0.4)
    for _ in range(3):
        head.frame(None, None)
    if kind == "zooming":
        return head.timed_settle(idle_s=0.5 * long)
    head.wait(sim.remaining_s + 0.05)
    return head.timed_settle(idle_s=0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[9100])
    parser.add_argument("--moves", type=int, default=10)
    parser.add_argument("--case", nargs="+", default=[""])
    parser.add_argument("--panorama", default="")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    panoramas = [str(path) for path in scenarios.panoramas() if options.panorama in str(path)]
    print(
        "| Case | Settles | Mean wait | Frames after the first settled one: median, most | Within two "
        "| Too soon | Furthest from rest | Processor time |\n" + "|---" * 8 + "|"
    )
    for case in (case for case in CASES if any(part in case for part in options.case)):
        runs = [
            trial(case, path, seed + n, options.moves)
            for seed in options.seeds
            for n, path in enumerate(panoramas)
        ]
        seconds, late, off_px, cpu_s = np.concatenate(runs).T
        print(
            f"| {case} | {len(late)} | {seconds.mean():.2f} s | {np.median(late):.0f}, {late.max():.0f} "
            f"| {np.sum((late >= 0) & (late <= 2))} | {np.sum(late < 0)} | {off_px.max():.1f} px "
            f"| {1000 * np.median(cpu_s):.1f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
