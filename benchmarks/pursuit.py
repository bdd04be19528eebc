"""Smooth following on simulated conference cameras, beside the best PID that is no rougher.

    python -m benchmarks.pursuit

It runs the shipped learner code in virtual time. Its detector gives the noisy truth ten times a second.
"""

import argparse
import itertools

import numpy as np

from oculo_sim import people, world
from tests.harness import pid, pursuit
from tests.harness.pursuit import Trace, TruthHead

TABLES, POWERS = ("evi", "srg", "even"), (1, 3)
DELAYS_S = (0.1, 0.1), (0.3, 0.2), (0.6, 0.3)
"""Of the stream, and of a command."""
SECONDS = 120


def _placed(head: TruthHead, zoom: float, route: world.Route) -> world.Route:
    head.drive((0, 0), 0)
    head.wait(1)
    head.zoom(zoom)
    head.move((0, -43))
    head.wait(1)
    began_s = head.time_s
    head.route = lambda time_s: route(time_s - began_s)
    return head.route


def with_oculo(head: TruthHead, controller, case: pid.Case) -> Trace:
    route = _placed(head, case.zoom, case.route)
    return pursuit.trace(head, pursuit.pursuer(head, controller).tick, route, case.seconds)


def with_pid(head: TruthHead, gains: np.ndarray, case: pid.Case, informed: bool) -> Trace:
    """It sees the walker even outside the picture."""
    route, loop = _placed(head, case.zoom, case.route), pid.Pid(gains[None], pid.outputs(case, informed))
    random = np.random.default_rng(0)

    def tick():
        head.wait(pursuit.SAMPLE_S)
        x, _ = head.sim.pixel_shown(pursuit.direction(*route(head.time_s - case.rig.delay_s)))
        head.drive((loop.levels(np.array([(x - 319.5) / 640 + random.normal(0, head.noise)]))[0] / 24, 0), 0)

    return pursuit.trace(head, tick, route, case.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9400)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    scene, gains, seeds, runs = world.load("generated"), pid.candidates(), itertools.count(options.seed), []
    for table, delays_s in itertools.product(options.tables, DELAYS_S):
        controller = pursuit.ready(
            head := TruthHead(pursuit.conference_rig(table, *delays_s), scene, next(seeds))
        )
        for power in POWERS:
            zoom = controller.map.calibration.zoom_for(power)
            view_deg = head.sim.rig.zoomed(zoom).fov_deg
            walk = people.strolling(view_deg / 4, next(seeds), min(view_deg, 45), start_s=1)
            head.size_deg = view_deg / 9, view_deg / 3
            case = pid.Case(head.sim.rig, zoom, walk, SECONDS)
            runs.append(
                (
                    f"{table} | {sum(delays_s):.1f} s | {power}x",
                    head,
                    case,
                    with_oculo(head, controller, case),
                )
            )

    errors, roughness = np.mean([pid.screen(gains, case, informed=False) for _, _, case, _ in runs], axis=0)
    once = gains[
        np.argmin(np.where(roughness <= np.mean([run[3].roughness for run in runs]), errors, np.inf))
    ]
    columns = "Speeds | Delay | Zoom | Middle third | Roughness | RMS error | ÷ PID tuned here | ÷ tuned once"
    print(f"| {columns} |\n" + "|---" * 8 + "|")
    ratios = []
    for name, head, case, ours in runs:
        errors, roughness = pid.screen(gains, case, informed=True)
        here = gains[np.argmin(np.where(roughness <= ours.roughness, errors, np.inf))]
        theirs = with_pid(head, here, case, informed=True), with_pid(head, once, case, informed=False)
        ratios.append([ours.rms_error / each.rms_error for each in theirs])
        left = "" if ours.stays_in_picture else ", and left the picture"
        print(
            f"| {name} | {ours.in_middle_third:.1%}{left} | {ours.roughness:.2f} | {ours.rms_error:.3f} "
            f"| {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} |",
            flush=True,
        )
    print(
        "Geometric means of the two ratios: {:.2f} and {:.2f}".format(
            *np.exp(np.mean(np.log(ratios), axis=0))
        )
    )


if __name__ == "__main__":
    main()
