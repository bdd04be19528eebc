"""How far the exported lens is from the simulator's true rays, on distorted 70° lenses.

python -m benchmarks.lens
"""

from dataclasses import replace

import cv2
import numpy as np

from oculo.messages.learner import Look
from oculo_learner.control.look import look
from oculo_learner.maps import calibration_file
from oculo_sim import presets, world
from tests.harness import lenses, scenarios
from tests.harness.virtual_head import VirtualHead

RIGS, LOOKS = 12, 10


def errors_deg(draw, seed, scene):
    random = np.random.default_rng(seed)
    rig = replace(draw(random), lens="pinhole", fov_deg=70, distortion=random.uniform(0.05, 0.2), fps=12)
    controller = scenarios.learned(head := VirtualHead(rig, scene, seed), moves=None)
    for looks in (0, LOOKS):
        for _ in range(looks):
            x, y = head.reachable_pixel(random)
            look(controller, Look(x=x, y=y))
        text = calibration_file.write(lenses.stored(controller, rig), 0, "opencv", "head")
        yield lenses.worst_deg(rig, cv2.undistortPoints, *lenses.from_opencv(text))


def main():
    scenes = [world.load(str(path)) for path in scenarios.panoramas()]
    print(f"| Mount | After learning: median, worst | After {LOOKS} looks |\n|---|---|---|")
    for name, draw in {"Sound": presets.random_rig, "Flawed": presets.flawed_rig}.items():
        errors = [
            list(errors_deg(draw, 9300 + number, scenes[number % len(scenes)])) for number in range(RIGS)
        ]
        print(
            f"| {name} |", *(f"{np.median(each):.2f}°, {each.max():.2f}° |" for each in np.transpose(errors))
        )


if __name__ == "__main__":
    main()
