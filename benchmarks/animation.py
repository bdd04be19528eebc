"""Draws the README's animation: a simulated conference camera follows a walker, with the `person` detector.

    OCULO_TEST_DATA=... python -m benchmarks.animation

It runs the shipped camera and learner code in virtual time, and needs the weights in `models/` there.
"""

import argparse
import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oculo_sim import people, world
from tests.harness import pursuit
from tests.harness.people import with_models
from tests.harness.virtual_head import VirtualHead

SECONDS, FPS, SIZE = 10, 12, (480, 360)
QUALITY = 19


def _captioned(jpeg: bytes) -> Image.Image:
    picture = cv2.resize(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1), SIZE, interpolation=cv2.INTER_AREA)
    picture[-24:] //= 3
    for text, x in (("oculo follow person", 8), ("simulated", SIZE[0] - 78)):
        cv2.putText(
            picture, text, (x, SIZE[1] - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA
        )
    return Image.fromarray(picture[..., ::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/following.webp"))
    parser.add_argument("--seed", type=int, default=0, help="of the walk")
    arguments = parser.parse_args()

    head = VirtualHead(pursuit.conference_rig(fps=2 * FPS, noise=1), world.load("room"))
    controller = pursuit.ready(with_models(head, Path(os.environ["OCULO_TEST_DATA"])))
    head.move(tuple(np.multiply((20, -5), head.sim.rig.steps_per_degree).round()))
    head.wait(1)
    route = people.stroll_on_stage(arguments.seed, start_s=head.time_s + 0.5)
    head.sim.world = people.stage(route)

    tick, began_s, shown = pursuit.pursuer(head, controller, "person").tick, head.time_s, []
    pass_time = head.wait

    def film(seconds: float) -> None:
        """Also takes the frames that the detector skips."""
        for _ in range(int(np.ceil(seconds * head.fps - 1e-6))):
            pass_time(1 / head.fps)
            if round((head.time_s - began_s) * head.fps) % 2:
                shown.append(_captioned(head.sim.jpeg()))

    head.wait = film
    trace = pursuit.trace(head, tick, route, SECONDS)

    # Every frame is whole: patching the last one leaves smears on a picture that slides.
    encoding = {"duration": round(1000 / FPS), "quality": QUALITY, "method": 6, "kmax": 1}
    shown[0].save(arguments.out, save_all=True, append_images=shown[1:], **encoding)
    print(f"{arguments.out}: {len(shown)} frames, {arguments.out.stat().st_size / 1e3:.0f} kB.")
    print(f"The walker was in the middle third for {trace.in_middle_third:.0%} of the time.")


if __name__ == "__main__":
    main()
