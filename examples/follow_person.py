"""Follows a person with a detector of your own. This one finds a purple jacket.

    oculo up --sim --rig zoom --world stage
    python examples/follow_person.py

Ctrl-C ends it, and so does `oculo stop` or any other command that takes the head.
"""

import sys

import cv2
from cv2.typing import MatLike

import oculo
from oculo.client import Client

PURPLE = (125, 100, 50), (145, 255, 255)
"""The least and the most hue, saturation and value."""
LEAST_PX = 200


def detect(bgr: MatLike) -> list[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each find. Put your own detector here."""
    mask = cv2.inRange(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), *PURPLE)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_RECT, (25, 25)))
    blobs = cv2.connectedComponentsWithStats(mask)[2][1:].tolist()
    return [(x, y, x + width, y + height) for x, y, width, height, area in blobs if area >= LEAST_PX]


def follow(head: Client) -> None:
    head.follow("fed")
    frame = None
    try:
        while head.status().following == "fed":
            frame = head.frame(after=frame)
            # For boxes around whole people, leave `kind` out, and they get headroom.
            head.feed(frame, detect(frame.image()), kind="")
    except KeyboardInterrupt:
        head.follow("off")


if __name__ == "__main__":
    try:
        with oculo.connect() as head:
            follow(head)
    except oculo.OculoError as error:
        sys.exit(str(error))
