"""People and faces, by two small networks that OpenCV runs."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike

from oculo.errors import Code, OculoError
from oculo.messages.camera import Target
from oculo_camera.detectors.base import Detector, shrunk
from oculo_camera.detectors.weights import ModelFolder, WeightsFile

FASTEST_DET = WeightsFile(
    "https://raw.githubusercontent.com/dog-qiuqiu/FastestDet/50473cd155cb088aa4a99e64ff6a4b3c24fa07e1"
    "/example/onnx-runtime/FastestDet.onnx",
    "31cb14c017fce347cb4c846ec62fdf00d76bb3beecdf4be21e7116ac67feb880",
    998169,
)
YUNET = WeightsFile(
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/0047ac24afb1a50a0c6105001c89d1b5b805dbf1"
    "/onnx/yunet_n_320_320.onnx",
    "81dbde155e982455488235acb8ec2dec5d647edf7cf7080d33e4abb69b93a0d2",
    317434,
)
PERSON_SIDE_PX = 352
LEAST_PERSON_SCORE = 0.65
FACE_PIXELS = 480 * 270
LEAST_FACE_SCORE = 0.7
MOST_OVERLAP = 0.45
MOST_INSIDE = 0.7
EDGE_SHARE = 0.01
"""A network's box ends about this near to an edge that cuts its subject."""
BANDS = 6
UNLIKE_BACKGROUND = 60
_HUE_STRESS = np.array([1, 3, 3], np.float32)
"""Light and shade change a coat's lightness more than its hue."""
_MIDDLE = np.exp(-0.5 * np.linspace(-3, 3, 24) ** 2)


class _Network(Detector):
    most_fps = 10.0
    weights: WeightsFile

    def __init__(self, argument: str, models: ModelFolder | None) -> None:
        super().__init__(argument)
        if argument:
            raise OculoError(
                f"This detector takes nothing after a colon, and got '{argument}'.", Code.INVALID
            )
        if models is None:
            raise OculoError(f"This detector needs a folder that holds {self.weights.name}.", Code.NOT_FOUND)
        self._onnx = np.frombuffer(models.read(self.weights), np.uint8)


class People(_Network):
    weights = FASTEST_DET

    def __init__(self, argument: str, models: ModelFolder | None) -> None:
        super().__init__(argument, models)
        self._net = cv2.dnn.readNetFromONNX(self._onnx)

    def detect(self, bgr: MatLike) -> list[Target]:
        square = _resized(bgr, PERSON_SIDE_PX, PERSON_SIDE_PX)
        self._net.setInput(cv2.dnn.blobFromImage(square, 1 / 255))
        cells = self._net.forward()[0]
        all_scores = cells[0] ** 0.6 * cells[5] ** 0.4
        rows, columns = np.nonzero(all_scores > LEAST_PERSON_SCORE)
        found, scores = cells[:, rows, columns], all_scores[rows, columns]
        middles = (np.tanh(found[1:3]) + np.array([columns, rows])).T / cells.shape[:0:-1]
        sizes = 1 / (1 + np.exp(-found[3:5].T))
        boxes = np.c_[middles - sizes / 2, sizes]
        kept = _unnested(boxes, list(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, MOST_OVERLAP)))
        return [_target("person", bgr, boxes[i], scores[i], _colours(square, boxes[i])) for i in kept]


class Faces(_Network):
    weights = YUNET

    def __init__(self, argument: str, models: ModelFolder | None) -> None:
        super().__init__(argument, models)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # It warns of its own defaults.
        self._net = cv2.FaceDetectorYN.create(
            "onnx", self._onnx, np.empty(0, np.uint8), (320, 320), LEAST_FACE_SCORE, MOST_OVERLAP
        )

    def detect(self, bgr: MatLike) -> list[Target]:
        scale = min((FACE_PIXELS / (bgr.shape[0] * bgr.shape[1])) ** 0.5, 1)
        width, height = (max(round(side * scale), 32) for side in bgr.shape[1::-1])
        small = _resized(bgr, width, height)
        self._net.setInputSize((width, height))
        faces = self._net.detect(small)[1]
        targets = []
        for face in () if faces is None else faces:
            box = face[:4] / (width, height, width, height)
            # Hair and collar tell people apart better than skin does.
            bust = box + box[3] * np.array([0, -0.2, 0, 1.0])
            targets.append(_target("face", bgr, box, face[-1], _colours(small, bust)))
        return targets


def _unnested(boxes: MatLike, best_first: list[int]) -> list[int]:
    """The network also boxes half a person, or two together, around or inside a better box."""
    low, high, areas = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2] * boxes[:, 3]
    kept: list[int] = []
    for i in best_first:
        shared = (np.minimum(high[i], high[kept]) - np.maximum(low[i], low[kept])).clip(0).prod(axis=1)
        if np.all(shared < MOST_INSIDE * np.minimum(areas[i], areas[kept])):
            kept.append(i)
    return kept


def _resized(bgr: MatLike, width: int, height: int) -> MatLike:
    """Averaging is quick only by whole factors, so it is kept for the last halving."""
    if bgr.shape[1] > 2 * width:
        return shrunk(cv2.resize(bgr, (2 * width, 2 * height)), width)
    return cv2.resize(bgr, (width, height))


def _target(kind: str, bgr: MatLike, box: ArrayLike, score: float, appearance: bytes) -> Target:
    """`box` is its left, top, width and height, as shares of the picture."""
    corner, size = np.reshape(box, (2, 2))
    low, high = np.clip([corner, corner + size], 0, 1)
    x, y = (low + high) / 2 * bgr.shape[1::-1] - 0.5
    width, height = (high - low) * bgr.shape[1::-1]
    return Target(
        x=x,
        y=y,
        size_px=(width * height) ** 0.5,
        whole=bool(low.min() > EDGE_SHARE and high.max() < 1 - EDGE_SHARE),
        box=(width, height),
        score=score,
        kind=kind,
        appearance=appearance,
    )


def _colours(bgr: MatLike, box: ArrayLike) -> bytes:
    """The mean Lab colour of each band across a box. Pixels that are like its surroundings count little."""
    left, top, width, height = np.multiply(box, bgr.shape[1::-1] * 2)
    columns, rows = len(_MIDDLE), 8 * BANDS
    to_picture = np.array([[1.5 * width / (columns - 1), 0, left - width / 4], [0, height / (rows - 1), top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(bgr, to_picture, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    lab = (cv2.cvtColor(patch, cv2.COLOR_BGR2Lab) - np.float32(128)) * _HUE_STRESS + 128
    left_gap, right_gap = (
        np.abs(lab - side.mean(axis=1, keepdims=True)).sum(axis=2) for side in (lab[:, :3], lab[:, -3:])
    )
    standing_out = np.minimum(np.minimum(left_gap, right_gap) / UNLIKE_BACKGROUND, 1)
    weights = ((standing_out**2 + 0.02) * _MIDDLE).reshape(BANDS, -1, 1)
    means = (lab.reshape(BANDS, -1, 3) * weights).sum(axis=1) / weights.sum(axis=1)
    return bytes(means.clip(0, 255).astype(np.uint8))
