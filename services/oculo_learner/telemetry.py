"""Reports one head's saccades and looks: as metrics, as events, and in the record of its gaze."""

import math
from collections import deque
from contextlib import suppress

import cv2
from prometheus_client import Counter, Gauge, Histogram

from oculo.bus.shared_service import SharedService
from oculo.errors import OculoError
from oculo.messages.learner import Looked, LookEnded, Moved, Stepped
from oculo.storage.gaze_record import PATCH_PX, Fixation
from oculo_learner.control.saccade import Saccade
from oculo_learner.maps.base import SaccadeMap
from oculo_learner.maps.dynamics import Dynamics
from oculo_learner.store import HeadStore
from oculo_learner.vision.coordinates import in_fovea, length

RATE_WINDOW_MOVES = 20
LONGEST_FIXATION_S = 60.0
"""Longer than this, the head was idle and not fixating."""

MOVES = Counter("oculo_moves", "Motor commands, by the paper's movement type.", ["head", "type"])
FIELDS_CREATED = Counter("oculo_fields_created", "Fields created.", ["head"])
LEARNING_RATE = Gauge("oculo_learning_rate", "New fields for each move, over the last 20 moves.", ["head"])
FIELDS = Gauge("oculo_fields", "Fields in the map.", ["head"])
EXPECTED_MISS = Gauge(
    "oculo_expected_miss_pixels", "The map's own estimate of its miss, at 640 x 480.", ["head"]
)
SAVING_FAILS = Gauge("oculo_saving_fails", "1 while the head's map can't be saved in Redis.", ["head"])
LOOKS = Counter("oculo_looks", "Stimuli looked at, by outcome.", ["head", "outcome"])
SACCADES = Histogram(
    "oculo_saccades_per_fixation",
    "Moves from a stimulus to its fixation.",
    ["head"],
    buckets=(1, 2, 3, 5, 10, 20),
)
LANDING_ERROR = Histogram(
    "oculo_landing_error_pixels",
    "How far the first saccade left the stimulus from the centre, at 640 x 480.",
    ["head"],
    buckets=(0.5, 1, 2, 5, 10, 20, 50, 100, 200),
)
FOLLOW_ERROR = Histogram(
    "oculo_follow_error_widths",
    "How far each frame of a followed subject was from the framing wanted, in widths of the picture.",
    ["head"],
    buckets=(0.02, 0.05, 0.1, 1 / 6, 0.25, 0.35, 0.5),
)
FOLLOW_SECONDS = Counter(
    "oculo_follow_seconds", "Time spent following: moving, holding, lost or paused.", ["head", "state"]
)
FOLLOW_DELAY = Gauge(
    "oculo_follow_delay_seconds", "The delays that smooth following allows for.", ["head", "of"]
)
OF_EACH_HEAD = [metric for metric in vars().values() if isinstance(metric, Counter | Gauge | Histogram)]


class Telemetry:
    def __init__(self, bus: SharedService, head: str, store: HeadStore) -> None:
        self._bus, self._head, self._store = bus, head, store
        self._new_fields: deque[int] = deque(maxlen=RATE_WINDOW_MOVES)
        self._fixation: tuple[Fixation, float] | None = None
        self._steps = 0
        SAVING_FAILS.labels(head).set_function(lambda: bool(store.fault))
        # Prometheus misses the first rise of a series that does not start at zero.
        for kind in "ABC":
            MOVES.labels(head, kind)
        LOOKS.labels(head, "fixated")
        for metric in (FIELDS_CREATED, LEARNING_RATE, SACCADES, LANDING_ERROR):
            metric.labels(head)

    def close(self) -> None:
        for metric in OF_EACH_HEAD:
            metric.remove_by_labels({"head": self._head})

    def map_changed(self, fields: int, expected_miss_px: float | None) -> None:
        FIELDS.labels(self._head).set(fields)
        EXPECTED_MISS.labels(self._head).set(expected_miss_px or math.nan)

    def saccade_made(self, step: Saccade, saccade_map: SaccadeMap) -> None:
        MOVES.labels(self._head, step.plan.type).inc()
        FIELDS_CREATED.labels(self._head).inc(step.new_fields)
        self._new_fields.append(step.new_fields)
        LEARNING_RATE.labels(self._head).set(sum(self._new_fields) / len(self._new_fields))
        self._record_gaze(step)
        moved = Moved(
            type=step.plan.type,
            move=(step.end.stance.pose - step.start.stance.pose).tolist(),
            stimulus=None if step.stimulus is None else step.start.retina.pixel(step.stimulus),
            landing=None if step.landing is None else step.end.retina.pixel(step.landing),
            fields=len(saccade_map.sites),
        )
        self._bus.publish(moved, head=self._head)
        self._publish_frames(step, moved)

    def looked(self, looked: Looked, steps: list[Saccade]) -> None:
        LOOKS.labels(self._head, looked.outcome).inc()
        if steps and looked.fixated:
            SACCADES.labels(self._head).observe(looked.saccades)
            self._store.keep_saccades(looked.saccades)
        if steps and steps[0].landing is not None and not (steps[0].stalled or steps[0].fell_short):
            LANDING_ERROR.labels(self._head).observe(float(length(steps[0].landing)))
        self._bus.publish(LookEnded(result=looked), head=self._head)

    def _publish_frames(self, step: Saccade, moved: Moved) -> None:
        """The JPEGs go on as they came, and only while somebody records."""
        self._steps += 1
        if not ((assigned := self._bus.assigned) and self._head in assigned.recorded):
            return
        stepped = Stepped(
            number=self._steps,
            goal=step.plan.goal.tolist(),
            zoom_goal=step.plan.zoom,
            start=step.start.frame,
            end=step.end.frame,
            start_motor=step.start.motor,
            end_motor=step.end.motor,
            turns=step.start.stance.turns.tolist(),
            stimulus=moved.stimulus,
            landing=moved.landing,
            matches=len(step.pair.before) if step.pair else 0,
        )
        with suppress(OculoError):  # Two of the very largest frames don't fit in one message.
            self._bus.publish(stepped, head=self._head)

    def followed(self, state: str, seconds: float, error: float | None) -> None:
        FOLLOW_SECONDS.labels(self._head, state).inc(seconds)
        if error is not None:
            FOLLOW_ERROR.labels(self._head).observe(error)

    def dynamics_changed(self, dynamics: Dynamics) -> None:
        FOLLOW_DELAY.labels(self._head, "command").set(dynamics.command_delay_s)
        FOLLOW_DELAY.labels(self._head, "stream").set(dynamics.stream_delay_s)

    def _record_gaze(self, step: Saccade) -> None:
        if self._fixation:
            fixation, began_s = self._fixation
            if 0 <= (held_s := step.start.frame.time_s - began_s) < LONGEST_FIXATION_S:
                held_s = max(held_s, 1 / step.start.frame.fps)  # The next look may start from the same frame.
                self._store.amend_last_fixation(fixation.model_copy(update={"duration_ms": 1000 * held_s}))
        self._fixation = None
        if step.landing is not None and in_fovea(step.landing):
            height, width = step.end.grey.shape
            patch = cv2.getRectSubPix(step.end.grey, (PATCH_PX, PATCH_PX), (width // 2, height // 2))
            fixation = self._store.keep_fixation(step.end.motor.pose, patch.tobytes())
            self._fixation = fixation, step.end.frame.time_s
