"""What the learner keeps in Redis for one head. Writes wait in memory while Redis is away.

Loading a head claims it. From then on, Redis takes no write for that head from any other learner. A claim
is made only if the broker confirms our term while Redis watches the old claim, so a learner that wakes late
can't take a head back. The claim also counts our writes, so it shows when Redis has lost some, and they are
then made again.
"""

import logging
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, cast

import redis
from pydantic import ValidationError
from redis.client import Pipeline

from oculo import store
from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.learner import FollowStyle, LearnerName, Shot
from oculo.messages.motor import Pose
from oculo.storage.gaze_record import FIXATIONS_KEPT, FIXATIONS_PER_TRIAL, Fixation
from oculo_learner.control.travel import Limit
from oculo_learner.maps.dynamics import Dynamics
from oculo_learner.maps.file import StoredMap
from oculo_learner.maps.observations import StoredView

EARLIER_MAPS_KEPT = 20
LOOKS_KEPT = 100

Value = Message | bytes | None

log = logging.getLogger(__name__)


class FollowOrder(Message):
    format: Literal[1, 2] = 2
    detector: str
    home: Pose | None
    units: str
    """Those of `home`."""
    stops: int
    """The motor's count of stops when it was given. A later stop ends it, even one that we missed."""
    device: str | None = None
    """The one that it is for. Format 1 named none, so its order is for the first that it meets."""
    always: bool = False
    shot: Shot = "keep"
    style: FollowStyle | None = None
    within: tuple[Pose, Pose] | None = None
    """The least pose, and the most."""


class StoredTravel(Message):
    format: Literal[1] = 1
    device: str
    """With its units."""
    limits: list[Limit]


class StoredDynamics(Message):
    format: Literal[1] = 1
    device: str
    """With its units."""
    dynamics: Dynamics


class StoredSaccades(Message):
    format: Literal[1] = 1
    counts: list[int] = []
    """For each of the map's latest fixations, oldest first."""


class StoredPreset(Message):
    name: str
    view: StoredView
    units: str


class StoredPresets(Message):
    format: Literal[1] = 1
    presets: list[StoredPreset]


class HeadStore:
    def __init__(
        self, client: redis.Redis, head: str, learner: LearnerName, confirm: Callable[[], bool]
    ) -> None:
        """`confirm` asks the broker whether our term as the head's owner still runs."""
        self._client, self._head, self._confirm = client, head, confirm
        self._map_key, self._earlier_key, self._follow_key, self._gaze_key, self._count_key = (
            store.head_key(head, name)
            for name in (f"map:{learner}", f"map:{learner}:earlier", "follow", "gaze", "fixations")
        )
        self._owner_key, self._claim = store.head_key(head, "owner"), secrets.token_hex(8).encode()
        self._travel_key, self._presets_key = store.head_key(head, "travel"), store.head_key(head, "presets")
        self._dynamics_key = store.head_key(head, "dynamics")
        self._saccades_key = f"{self._map_key}:saccades"
        self.saccades = StoredSaccades()
        self.dynamics: StoredDynamics | None = None
        self.presets: StoredPresets | None = None
        """None if what is stored can't be read."""
        self.travel: StoredTravel | None = None
        self.displaced = False
        """Whether another learner has claimed the head since. If so, what we hold is out of date."""
        self.fault = ""
        """Why the latest `save` failed, if it did."""
        self._writes = 0
        self._lapses_s = math.inf
        self._writing = threading.Lock()
        self._latest: dict[str, Value] = {}
        self._written: dict[str, Value] = {}
        self._gaze_writes: deque[Callable[[Pipeline], object]] = deque(maxlen=2 * FIXATIONS_KEPT)
        self._fixations = 0

    @property
    def saved(self) -> bool:
        return not self._unsaved() and not self._gaze_writes

    @property
    def holds_withdrawn_order(self) -> bool:
        """Whether Redis may still have an order to follow that has since ended."""
        unsaved = self._unsaved()
        return self._follow_key in unsaved and unsaved[self._follow_key] is None

    def load(self) -> tuple[bytes | None, FollowOrder | None]:
        """Claims the head. Gives the stored map, as it is, and the standing order to follow."""

        def claim(batch: Pipeline) -> None:
            if not self._confirm():
                raise _taken_over()
            batch.multi()
            batch.set(self._owner_key, self._mark(0))
            batch.mget(
                self._map_key,
                self._follow_key,
                self._count_key,
                self._travel_key,
                self._presets_key,
                self._dynamics_key,
                self._saccades_key,
            )
            batch.pttl(self._follow_key)

        with store.reachable():
            _, found, left_ms = cast("list[Any]", self._client.transaction(claim, self._owner_key))
        text, order, count, travel, presets, dynamics, saccades = found
        self._fixations = int(count or 0)
        self._lapses_s = time.time() + left_ms / 1000 if left_ms >= 0 else math.inf
        self.dynamics = _parse(StoredDynamics, self._dynamics_key, dynamics)
        self.saccades = _parse(StoredSaccades, self._saccades_key, saccades) or StoredSaccades()
        self.travel = _parse(StoredTravel, self._travel_key, travel)
        self.presets = (
            _parse(StoredPresets, self._presets_key, presets) if presets else StoredPresets(presets=[])
        )
        kept = {
            self._map_key: text,
            self._travel_key: travel,
            self._presets_key: presets,
            self._dynamics_key: dynamics,
            self._saccades_key: saccades,
        }
        loaded: dict[str, Value] = kept if order else kept | {self._follow_key: None}
        self._latest, self._written = loaded, loaded.copy()
        return text, _parse(FollowOrder, self._follow_key, order)

    @property
    def order_left_s(self) -> float:
        """Until Redis drops the order to follow."""
        return self._lapses_s - time.time()

    def renew_claim(self) -> None:
        """For a new term. Raises if Redis is away, or if another learner has had the head meanwhile."""
        with self._writing, store.reachable(), self._transaction(renewing=True):
            pass

    def earlier(self, steps_back: int) -> bytes:
        with store.reachable():
            text = cast("bytes | None", self._client.lindex(self._earlier_key, steps_back - 1))
        if text is None:
            raise OculoError(f"There is no map from {steps_back} replacement(s) ago.", Code.INVALID)
        return text

    def replace_map(self, new: StoredMap | None) -> None:
        """Keeps the map that it replaces, whatever state that is in. Raises if Redis is away."""
        with self._writing, store.reachable():
            self._write()
            old = cast("bytes | None", self._client.get(self._map_key))
            with self._transaction() as batch:
                if old:
                    batch.lpush(self._earlier_key, old)
                    batch.ltrim(self._earlier_key, 0, EARLIER_MAPS_KEPT - 1)
                _put(batch, self._map_key, new)
                batch.delete(self._saccades_key)
            self.saccades, self._latest[self._saccades_key] = StoredSaccades(), None
            self._latest[self._map_key] = self._written[self._map_key] = new

    def replace_presets(self, new: StoredPresets) -> None:
        """Raises if Redis is away."""
        with self._writing, store.reachable():
            with self._transaction() as batch:
                _put(batch, self._presets_key, new)
            self.presets = self._latest[self._presets_key] = self._written[self._presets_key] = new

    def keep_map(self, stored: StoredMap) -> None:
        self._latest[self._map_key] = stored

    def keep_order(self, order: FollowOrder | None, lapses_s: float = math.inf) -> None:
        """Redis drops it at the time `lapses_s`, also while no learner runs."""
        self._lapses_s = lapses_s
        self._latest[self._follow_key] = order

    def keep_travel(self, travel: StoredTravel | None) -> None:
        self.travel = self._latest[self._travel_key] = travel

    def keep_dynamics(self, dynamics: StoredDynamics | None) -> None:
        self.dynamics = self._latest[self._dynamics_key] = dynamics

    def keep_saccades(self, count: int) -> None:
        counts = [*self.saccades.counts, count][-LOOKS_KEPT:]
        self.saccades = self._latest[self._saccades_key] = StoredSaccades(counts=counts)

    def keep_fixation(self, pose: Pose, patch: bytes) -> Fixation:
        fixation = Fixation(
            trial=self._fixations // FIXATIONS_PER_TRIAL + 1, pan=pose[0], tilt=pose[1], patch=patch
        )
        self._fixations += 1
        self._gaze_writes.append(lambda batch: batch.rpush(self._gaze_key, wire.pack(fixation)))
        return fixation

    def amend_last_fixation(self, fixation: Fixation) -> None:
        def write(batch: Pipeline) -> None:
            batch.rpop(self._gaze_key)
            batch.rpush(self._gaze_key, wire.pack(fixation))

        self._gaze_writes.append(write)

    def save(self, wait_s: float = 5.0) -> None:
        """Writes what is waiting, and what Redis has lost. Call it often. A failure shows in `fault`."""
        if self.displaced or not self._writing.acquire(timeout=wait_s):
            return
        try:
            with store.reachable():
                if not self.saved or self._client.get(self._owner_key) != self._mark(self._writes):
                    self._write()
            self.fault = ""
        except OculoError as error:
            self.note_fault(error)
        finally:
            self._writing.release()

    def note_fault(self, error: OculoError) -> None:
        earlier, self.fault = self.fault, f"The map can't be saved. {error}"
        if not (earlier or self.displaced):
            log.warning("Head '%s' works on. %s", self._head, self.fault)

    def _write(self) -> None:
        with self._transaction() as batch:
            values, gaze_writes = self._unsaved(), self._gaze_writes.copy()
            for key, value in values.items():
                _put(batch, key, value)
            if values.get(self._follow_key) and (left_s := self.order_left_s) < math.inf:
                batch.pexpire(self._follow_key, round(1000 * left_s))
            for write in gaze_writes:
                write(batch)
            batch.ltrim(self._gaze_key, -FIXATIONS_KEPT, -1)
            batch.set(self._count_key, self._fixations)
        for _ in gaze_writes:
            self._gaze_writes.popleft()
        self._written |= values

    @contextmanager
    def _transaction(self, renewing: bool = False) -> Iterator[Pipeline]:
        """Its writes are made together, and only if the head is still ours."""
        with self._client.pipeline() as batch:
            batch.watch(self._owner_key)  # type: ignore[no-untyped-call]
            self._check_owner(cast("bytes | None", batch.get(self._owner_key)), renewing)
            batch.multi()
            batch.set(self._owner_key, self._mark(self._writes + 1))
            yield batch
            batch.execute()
            self._writes += 1

    def _mark(self, writes: int) -> bytes:
        return b"%s %d" % (self._claim, writes)

    def _check_owner(self, mark: bytes | None, renewing: bool) -> None:
        if mark == self._mark(self._writes) and not self.displaced:
            return
        # While our term runs, another's claim can only be an old one that Redis has gone back to.
        ours = mark.startswith(self._claim) if mark else renewing
        if self.displaced or not (ours or self._confirm()):
            self.displaced |= mark is not None
            raise _taken_over()
        if self._written:
            log.warning("Redis is not as head '%s' left it, so its map is saved again", self._head)
            self._written = {}

    def _unsaved(self) -> dict[str, Value]:
        latest, written = self._latest.copy(), self._written
        return {
            key: value for key, value in latest.items() if key not in written or written[key] is not value
        }


def has_map(client: redis.Redis, head: str, learner: LearnerName) -> bool:
    key = store.head_key(head, f"map:{learner}")
    with store.reachable():
        return bool(client.exists(key, f"{key}:earlier"))


def _taken_over() -> OculoError:
    return OculoError("Another learner may have taken this head over. Try again.", Code.EXPIRED)


def _parse(kind: type[wire.M], key: str, text: bytes | None) -> wire.M | None:
    try:
        return kind.model_validate_json(text) if text else None
    except ValidationError:
        log.warning("%s is damaged, or from a newer Oculo, and is ignored", key)
        return None


def _put(batch: Pipeline, key: str, value: Value) -> None:
    if value is None:
        batch.delete(key)
    elif isinstance(value, StoredMap):
        batch.set(key, value.text)
    else:
        batch.set(key, value if isinstance(value, bytes) else value.model_dump_json())
