"""Both learners against the usual ways to aim, on the same random, flawed rigs and the same targets.

    python -m benchmarks.peers --plot docs/images/aiming.png

Oculo's learners find their points in rendered pictures. The others are handed the target's true pixel.
"""

import argparse
import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np
from matplotlib.figure import Figure

from oculo_learner.control.explore import explore
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.paper import PaperMap
from oculo_learner.vision.coordinates import Retina
from oculo_sim import presets, world
from oculo_sim.rig import Rig
from tests.harness import scenarios
from tests.harness.scenarios import Aimer
from tests.harness.virtual_head import VirtualHead, true_aim_deg

MOVES = (2, 3, 4, 6, 10, 20, 50, 100, 200)
REPORTED = {0, 6, 50, 200}
TARGETS, PATIENCE = 100, 20


def centre_rates(rig: Rig) -> np.ndarray:
    """[pixel axis, motor]: the true shift of the picture's centre for one step, at the home pose."""
    ahead = rig.rays(rig.centre) @ rig.orientation((0, 0)).T
    turned = [rig.orientation(step / rig.steps_per_degree) for step in np.eye(2)]
    return np.transpose([rig.pixels(ahead @ orientation) - rig.centre for orientation in turned])


def wiring(rig: Rig) -> np.ndarray:
    """[motor, pixel axis]: which way each motor answers which error, as an installer would set it."""
    rates = centre_rates(rig)
    straight = abs(rates[0, 0] * rates[1, 1]) > abs(rates[0, 1] * rates[1, 0])
    return -(np.sign(rates) * (np.eye(2) if straight else 1 - np.eye(2))).T


def linear(rig: Rig) -> Aimer:
    """Frigate's way: the offset as a share of the picture, times the true field of view."""
    edges = rig.rays([(-0.5, rig.centre[1]), (rig.width - 0.5, rig.centre[1])])
    deg_per_px = np.degrees(np.arccos(edges[0] @ edges[1])) / rig.width
    gains = wiring(rig) * deg_per_px * np.abs(rig.steps_per_degree)[:, None]
    return lambda point, stance: stance.pose + gains @ point


def pid(rig: Rig, proportional: float, integral: float, derivative: float) -> Aimer:
    """One loop for each axis, reset for each target. A gain of 1 cancels a small error exactly."""
    gains = wiring(rig) / np.linalg.norm(centre_rates(rig), axis=0)[:, None]
    errors: list[np.ndarray] = []
    left_at = None

    def aim(point, stance):
        nonlocal left_at
        if left_at is None or np.any(stance.pose != left_at):
            errors.clear()
        change = point - errors[-1] if errors else 0
        push = proportional * point + integral * sum(errors) + derivative * change
        errors.append(point)
        left_at = np.round(stance.pose + gains @ push)
        return left_at

    return aim


def tuned_pid(rig: Rig) -> Aimer:
    """The best of a grid of gains, tried on this very rig."""

    def saccades(gains):
        return np.sum(scenarios.misses_px(rig, pid(rig, *gains), 0, 30, PATIENCE) > 20)

    return pid(rig, *min(itertools.product((0.8, 0.9, 1.0, 1.1), (0, 0.05), (0, 0.05)), key=saccades))


def chessboard(rig: Rig, random: np.random.Generator) -> Aimer:
    """OpenCV's calibration from 25 views of a board, given the mount's angles and the motors' steps."""
    board = np.array([(x - 4, y - 2.5, 0) for y in range(6) for x in range(9)], np.float32)
    upright, size, views = dataclasses.replace(rig, mirror=False), (rig.width, rig.height), []
    while len(views) < 25:
        middle = upright.rays(random.uniform((0, 0), size)) * random.uniform(400, 1100) / rig.fov_deg
        corners = upright.pixels(board @ cv2.Rodrigues(random.normal(0, 0.35, 3))[0].T + middle)
        if np.all((corners > 0) & (corners < size)):
            views.append((corners + random.normal(0, 0.15, corners.shape)).astype(np.float32))
    flags = cv2.CALIB_RATIONAL_MODEL * (rig.lens == "fisheye")
    _, matrix, distortion, *_ = cv2.calibrateCamera(
        [board] * len(views), views, size, None, None, flags=flags
    )
    sound = dataclasses.replace(rig, gain_swing=0, skew_deg=0, sag_deg=0)

    def aim(point, stance):
        x, y = Retina(*size).pixel(point)
        if rig.mirror:
            x = rig.width - 1 + 2 * rig.decentre_px[0] - x
        x, y = cv2.undistortPoints(np.array([[(x, y)]]), matrix, distortion).ravel()
        ray, angles_deg = np.array([x, y, 1]), stance.pose / rig.steps_per_degree
        goal_deg = true_aim_deg(sound, angles_deg, sound.orientation(angles_deg) @ ray / np.linalg.norm(ray))
        return np.where(np.isfinite(goal_deg), goal_deg, angles_deg) * rig.steps_per_degree

    return aim


def broyden(head: VirtualHead, random: np.random.Generator) -> Iterator[tuple[int, Aimer]]:
    """Two probes, then a rank-one update of the Jacobian after each move towards a random target."""
    jacobian, scale, target = np.zeros((2, 2)), np.abs(head.sim.rig.steps_per_degree), None
    for moves in range(1, MOVES[-1] + 1):
        if target is None or head.sim.miss_px(target) <= 20 or moves % 5 == 0:
            target = head.sim.direction_of(head.reachable_pixel(random))
        before, pose = head.sim.pixel_of(target), np.array(head.state().pose)
        step = (
            3 * np.eye(2)[moves - 1]
            if moves <= 2
            else np.linalg.pinv(jacobian) @ (head.sim.rig.centre - before)
        )
        step = (head.move(tuple(np.round(pose + step * scale))).pose - pose) / scale
        if step.any():
            jacobian += np.outer(head.sim.pixel_of(target) - before - jacobian @ step, step) / (step @ step)
        if moves in MOVES:
            gains = -np.linalg.pinv(jacobian) * scale[:, None]
            yield moves, lambda point, stance, gains=gains: stance.pose + gains @ point


def contenders(rig: Rig, scene: world.World, seed: int) -> Iterator[tuple[str, int, Aimer]]:
    """Each one's name, the moves that it has spent on learning, and how it then aims."""
    for moves in MOVES[:5]:
        controller = scenarios.learned(head := VirtualHead(rig, scene), moves)
        yield "Oculo, scene", moves, scenarios.map_aimer(controller.map.snapshot())
    random = np.random.default_rng([seed, 1])
    for moves in MOVES[5:]:
        while head.sim.moves < moves:
            scenarios.random_look(head, controller, random)
        yield "Oculo, scene", moves, scenarios.map_aimer(controller.map.snapshot())
    controller = SaccadeController(VirtualHead(rig, scene), PaperMap(seed=seed))
    for spent, moves in itertools.pairwise((0, *MOVES)):
        explore(controller, moves - spent, "green")
        yield "Oculo, paper", moves, scenarios.map_aimer(PaperMap(controller.map.stored(), seed))
    for moves, aim in broyden(VirtualHead(rig, scene), np.random.default_rng(seed)):
        yield "Broyden Jacobian", moves, aim
    yield "PID, tuned on each rig", 0, tuned_pid(rig)
    yield "Linear, given the field of view", 0, linear(rig)
    yield "Pinhole model, from a chessboard", 0, chessboard(rig, np.random.default_rng(seed))


def plot(results: dict[str, dict[int, list[np.ndarray]]], rigs: int, path: str) -> None:
    figure = Figure((8.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for index, (name, by_moves) in enumerate(results.items()):
        shares = [100 * np.mean(np.concatenate(misses)[:, 0] <= 20) for misses in by_moves.values()]
        if 0 in by_moves:
            axes.axhline(
                shares[0], linestyle=(0, (4, 2 + index % 3)), color=f"C{index}", label=name, zorder=1
            )
        else:
            axes.plot(list(by_moves), shares, "o-", linewidth=3 if index == 0 else 1.5, label=name)
    axes.set(
        xscale="log", ylim=(0, 103), xlabel="moves from a blank map", ylabel="targets centred in one move (%)"
    )
    axes.set_xticks(MOVES, list(map(str, MOVES)))
    axes.minorticks_off()
    axes.set_title(f"Within 20 px at the first try, on {rigs} flawed simulated rigs")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=3, help="for each panorama")
    parser.add_argument("--plot")
    options = parser.parse_args()
    results: dict[str, dict[int, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    panoramas = scenarios.panoramas() * options.rigs
    for seed, panorama in enumerate(panoramas, 9000):
        rig = presets.flawed_rig(np.random.default_rng(seed))
        for name, moves, aim in contenders(rig, world.load(str(panorama)), seed):
            saccades = PATIENCE if moves in REPORTED else 1
            results[name][moves].append(scenarios.misses_px(rig, aim, seed, TARGETS, saccades))
    print(
        "| Method | Moves to learn | Within 20 px | Median miss | Saccades per fixation |\n"
        + "|---" * 5
        + "|"
    )
    for name, by_moves in results.items():
        for moves in sorted(REPORTED & set(by_moves)):
            misses = np.concatenate(by_moves[moves])
            saccades = np.minimum(1 + (misses > 20).sum(axis=1), PATIENCE).mean()
            first, hits = misses[:, 0], np.mean(misses[:, 0] <= 20)
            print(f"| {name} | {moves} | {hits:.1%} | {np.median(first):.1f} px | {saccades:.2f} |")
    if options.plot:
        plot(results, len(panoramas), options.plot)


if __name__ == "__main__":
    main()
