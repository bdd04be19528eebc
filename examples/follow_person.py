"""Keeps a person in the middle of the picture, with a pretrained detector.

    pip install transformers timm torch pillow
    python examples/follow_person.py

Oculo must be running. Ctrl-C ends the script, and after `oculo stop` it ends at its next look. A detector
that takes seconds over a frame still aims truly, because each look names the frame that its point came from.
"""

import math
import sys
from collections.abc import Callable, Iterator

import cv2
from cv2.typing import MatLike

import oculo
from oculo.client import Client

MODEL = "facebook/detr-resnet-50"
LEAST_SCORE = 0.9
CLOSE_ENOUGH = 0.05
"""As a share of the picture's width. A box's wobble should not keep the motors busy."""
PASSING = ("stale_frame", "busy", "no_frames")

Detector = Callable[[MatLike], list[tuple[float, float]]]
"""From a BGR picture, the pixel at the middle of each person."""


def load_detector() -> Detector:
    from PIL import Image
    from transformers import pipeline

    model = pipeline("object-detection", model=MODEL)

    def detect(bgr: MatLike) -> list[tuple[float, float]]:
        found = model(Image.fromarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), threshold=LEAST_SCORE)
        boxes = [thing["box"] for thing in found if thing["label"] == "person"]
        return [((box["xmin"] + box["xmax"]) / 2, (box["ymin"] + box["ymax"]) / 2) for box in boxes]

    return detect


def follow(head: Client, detect: Detector) -> Iterator[str]:
    """Takes one frame after another, and says what came of each."""
    frame = None
    while True:
        try:
            frame = head.frame(after=frame)
            middle = (frame.width - 1) / 2, (frame.height - 1) / 2
            # Whoever was centred last is most likely still the nearest to the middle.
            person = min(detect(frame.image()), key=lambda pixel: math.dist(pixel, middle), default=None)
            if person is None:
                yield "Nobody in sight"
            elif math.dist(person, middle) < CLOSE_ENOUGH * frame.width:
                yield "Centred"
            else:
                looked = head.look(*person, frame=frame)
                yield f"Looked at ({person[0]:.0f}, {person[1]:.0f}): {looked.outcome}"
        except oculo.OculoError as error:
            if error.code not in PASSING:
                raise
            yield str(error)


def main() -> None:
    try:
        with oculo.connect() as head:
            head.frame()  # Finds out that Oculo is not running before the model's download, not after.
            for news in follow(head, load_detector()):
                print(news, flush=True)
    except oculo.OculoError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
