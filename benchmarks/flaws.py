"""Aim with a zoom, on worn mechanics, at near things and in the dark, and what a look costs. All simulated.

    python -m benchmarks.flaws

It runs the shipped camera and learner code in virtual time, on rigs that are drawn at random.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from oculo.errors import OculoError
from oculo_sim import presets, world
from tests.harness import flawed, scenarios
from tests.harness.flawed import Run

Draws = list[tuple[np.random.Generator, world.World]]
Figures = Iterator[tuple[str, str]]


def _share(flags) -> str:
    return f"{np.mean(flags):.1%} of {len(flags)}"


def _range(values, unit: str = "") -> str:
    return f"{np.median(values):.3g}{unit} ({min(values):.3g} to {max(values):.3g})"


def zoom(draws: Draws) -> Figures:
    moves, firsts, fours, fills = [], [], [], []
    for random, scene in draws:
        run = Run(flawed.zoom_rig(random), scene, random)
        run.zoom_behind_its_back(random.random())
        moves.append(run.learn(18).learned.moves)
        for _ in range(20):
            run.zoom_behind_its_back(random.random())
            if run.step_px < 20:
                firsts.append(run.look().misses_px[0])
        fours.append(100 * abs(run.magnify(4) / 4 - 1))
        run.magnify(1)
        fills.append(run.look(box=(80, 60)))
    yield "Commands to learn", _range(moves)
    yield "First saccades within 20 px", _share(np.less_equal(firsts, 20))
    yield "Their miss", _range(firsts, " px")
    yield "Error of `zoom 4`", _range(fours, "%")
    yield "Miss after `look --box 80 60`", _range([shot.misses_px[-1] for shot in fills], " px")
    yield "Of those, confirmed by the picture", _share([shot.looked.fixated for shot in fills])


def worn(draws: Draws) -> Figures:
    moves, fresh, later, anywhere = [], [], [], []
    for random, scene in draws:
        run = Run(flawed.worn_rig(random), scene, random).learn()
        moves.append(run.learned.moves)
        fresh.append(np.median(run.frozen_misses_px()))
        later.append(np.median([run.look().misses_px[0] for _ in range(45)][30:]))
        anywhere.append(np.median(run.frozen_misses_px()))
    yield "Moves to learn", _range(moves)
    yield "Median miss right after, anywhere in the travel", _range(fresh, " px")
    yield "Of looks 31 to 45", _range(later, " px")
    yield "After those, anywhere in the travel", _range(anywhere, " px")


def expectation(draws: Draws) -> Figures:
    for kind in (presets.random_rig, presets.flawed_rig, flawed.worn_rig, flawed.zoom_rig):
        ratios = []
        for random, scene in draws:
            run = Run(kind(random), scene, random).learn()
            if run.learned.note:
                yield "Learning failed", run.learned.note
            else:
                ratios.append(np.median(run.frozen_misses_px()) / (2 * run.learned.expected_miss_px + 1))
        yield f"True median ÷ (twice the expected miss + 1 px), `{kind.__name__}`", _range(ratios)


def near(draws: Draws) -> Figures:
    rig, ends, far = dataclasses.replace(presets.preset("offset"), fps=10), {}, []
    for random, scene in draws:
        run = Run(rig, world.World(scene.panorama), random)
        head = run.head
        head.sim.world.things = [scenarios.near_thing(head, random, "textured")]
        run.learn()
        for kind in scenarios.NEAR_THINGS * 4:
            head.sim.world.things = []
            head.wander(random)
            head.sim.world.things = [thing := scenarios.near_thing(head, random, kind)]
            shot = run.look(scenarios.pixel_on(head, thing, random), frame=None)
            ends.setdefault(kind, []).append(max(shot.misses_px[1:] or shot.misses_px or [0]) <= 20)
        head.sim.world.things = []
        far += [run.look().misses_px[0] for _ in range(5)]
    for kind, landed in ends.items():
        yield f"In the fovea within two saccades: {kind}", _share(landed)
    yield "Miss of far looks after those", _range(far, " px")


def dim(draws: Draws) -> Figures:
    moves, slower, room = [], [], world.load("plain")
    for random, _ in draws:
        seed, seconds = random.integers(2**32), []
        for name in ("level", "dim"):
            run = Run(presets.preset(name), room, np.random.default_rng(seed)).learn()
            with suppress(OculoError):  # It has lost itself among bare walls.
                shots = [] if run.learned.note else [run.look() for _ in range(10)]
                seconds += [np.mean([shot.seconds + shot.cpu_s for shot in shots])] if shots else []
        moves.append(np.nan if run.learned.note else run.learned.moves)
        slower += [seconds[1] / seconds[0]] if len(seconds) == 2 else []
    yield "Starts from which it learned", _share(np.isfinite(moves))
    yield "Moves to learn", _range([each for each in moves if np.isfinite(each)])
    yield f"A look's time ÷ that in the light, in {len(slower)} runs", _range(slower)


def cost(draws: Draws) -> Figures:
    for name in ("level", "worn", "hd"):
        shots = []
        for random, scene in draws[:5]:
            run = Run(presets.preset(name), scene, random).learn()
            shots += [run.look() for _ in range(60)][30:]
        cpu_ms, miss_px = (
            [1000 * shot.cpu_s for shot in shots],
            np.median([shot.misses_px[0] for shot in shots]),
        )
        yield (
            f"A look on the `{name}` rig",
            f"{np.mean(cpu_ms):.1f} ms on average, median miss {miss_px:.2f} px",
        )


TRIALS = {trial.__name__: trial for trial in (zoom, worn, expectation, near, dim, cost)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(TRIALS))
    parser.add_argument("--seed", type=int, default=9300)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    scenes = [world.load(name) for name in [*map(str, scenarios.panoramas()), "room"]]
    print("| Trial | Figure | Median (and range) over the runs |\n|---|---|---|")
    for name in options.trials:
        draws = [
            (np.random.default_rng([options.seed, run, *name.encode()]), scenes[run % len(scenes)])
            for run in range(options.runs)
        ]
        for figure, value in TRIALS[name](draws):
            print(f"| {name} | {figure} | {value} |", flush=True)


if __name__ == "__main__":
    main()
