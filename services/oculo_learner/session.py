"""One head's commands. A head does one thing at a time: looking, learning or following."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import redis

from oculo.bus.shared_service import SharedService
from oculo.errors import Code, OculoError
from oculo.messages.camera import Detections
from oculo.messages.learner import (
    Activity,
    Arrived,
    ExportMap,
    Follow,
    GetPointing,
    GoToPreset,
    Learn,
    Learned,
    LearnerName,
    LearnerState,
    Look,
    Looked,
    Magnify,
    MapFile,
    Pointing,
    Preset,
    Presets,
    Shift,
    Turn,
    ZoomTo,
)
from oculo.messages.motor import GetMotorState, MotorState, Pose
from oculo_learner import presets
from oculo_learner.active_map import ActiveMap
from oculo_learner.control import learn, look, pointing, shift
from oculo_learner.control.jog import Jogger
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.follow_task import LAPSE_S, FollowTask
from oculo_learner.jog_task import JogTask
from oculo_learner.maps import calibration_file
from oculo_learner.maps import file as map_file
from oculo_learner.maps.observations import Stance
from oculo_learner.remote_head import Mandate, RemoteHead
from oculo_learner.store import FollowOrder, HeadStore
from oculo_learner.telemetry import Telemetry


class HeadSession:
    def __init__(
        self, bus: SharedService, client: redis.Redis, name: str, learner: LearnerName, term: int
    ) -> None:
        """Raises while Redis is away: a map that can't be loaded must not be taken for a blank one."""
        self._bus, self._learner = bus, learner
        self.head = RemoteHead(bus, name, term)
        self.store = HeadStore(client, name, learner, lambda: bus.confirm(name, self.head.term))
        text, order = self.store.load()
        self._telemetry = Telemetry(bus, name, self.store)
        self.active_map = ActiveMap(self.head, self.store, self._telemetry, learner, text)
        self.following = FollowTask(self.head, self.active_map, self.store, self._telemetry)
        self.jogging = JogTask(self._jogger)
        self.presets = presets.PresetBook(self.store)
        self._lock = threading.Lock()
        self._activity: Activity = "idle"
        if order:
            self.following.start(order, min(self.store.order_left_s, LAPSE_S), announce=True)

    def state(self) -> LearnerState:
        order, loop = self.following.order, self.following.loop
        return LearnerState(
            learner=self._learner,
            activity="following" if order else self._activity,
            following=order.detector if order else None,
            target=loop and loop.target,
            style=loop and loop.style,
            shot=order.shot if order else None,
            paused=bool(loop and loop.paused),
            fields=self.active_map.field_count,
            moves=self.active_map.stored.moves,
            expected_miss_px=self.active_map.expected_miss_px,
            saved=self.store.saved,
            fault=self.store.fault,
            recent_saccades=self.store.saccades.counts,
        )

    def look(self, command: Look, cancelled: threading.Event) -> Looked:
        with self._doing("looking", cancelled):
            return self.active_map.with_controller(lambda controller: look.look(controller, command))

    def learn(self, command: Learn, cancelled: threading.Event) -> Learned:
        with self._doing("learning", cancelled):
            learned = self.active_map.with_controller(
                lambda controller: learn.learn(controller, self.head, command)
            )
            self.active_map.keep_dynamics()
            return learned

    def magnify(self, command: Magnify, cancelled: threading.Event) -> Arrived:
        return self._point(
            cancelled, lambda controller, home, _: pointing.magnify(controller, command.factor, home)
        )

    def zoom_to(self, command: ZoomTo, cancelled: threading.Event) -> Arrived:
        return self._point(
            cancelled, lambda controller, home, _: pointing.zoom_to(controller, command.share, home)
        )

    def shift(self, command: Shift, cancelled: threading.Event) -> Arrived:
        return self._point(cancelled, lambda controller, home, _: shift.shift(controller, command, home))

    def turn(self, command: Turn, cancelled: threading.Event) -> Arrived:
        return self._point(cancelled, lambda controller, home, _: pointing.turn(controller, command, home))

    def go_to_preset(self, command: GoToPreset, cancelled: threading.Event) -> Arrived:
        def go(controller: SaccadeController, home: Stance | None, motor: MotorState) -> Arrived:
            saved = home if presets.is_home(command.name) else self.presets.view(command.name, motor.units)
            if saved is None:
                raise OculoError(
                    "This head has no home yet. Give it one: `oculo preset save home`.", Code.NOT_FOUND
                )
            return pointing.go_to(controller, saved, home)

        return self._point(cancelled, go)

    def save_preset(self, name: str) -> None:
        """It takes nothing from whoever has the head, so following goes on."""
        motor = self._bus.call(GetMotorState(fresh=True), head=self.head.name)
        if not motor.idle_s:
            raise OculoError("The head is moving. Save the preset when it is at rest.", Code.BUSY)
        self.presets.save(name, self.active_map.stance_at(motor.pose, motor.zoom), motor.units)

    def list_presets(self) -> Presets:
        home = self._home(None)
        with suppress(OculoError):
            home = self._home(self._bus.call(GetMotorState(), head=self.head.name, timeout_s=1).home)
        described = (
            (each.name, self.active_map.describe(each.view.restore(), home)) for each in self.presets.all
        )
        return Presets(presets=[Preset(name=name, **dict(where)) for name, where in described])

    def pointing(self, command: GetPointing) -> Pointing:
        where = self.active_map.describe(
            self.active_map.stance_at(command.pose, command.zoom), self._home(command.home)
        )
        return pointing.with_zoom(where, command.zoom)

    def follow(self, command: Follow, cancelled: threading.Event) -> None:
        if command.detector is None:
            self._follow_nothing()
            return
        with self._doing("idle", cancelled):
            self.active_map.require_readable()
            found = self.head.detect(command.detector, None, 0)  # Refuses a mistyped detector.
            state = self.head.state()
            _require_possible(command, state, found)
            home = self.presets.home(state.home, None, state.units)
            order = FollowOrder(
                detector=command.detector,
                home=(home.pose.tolist() if home else state.pose) if command.lost == "home" else None,
                units=state.units,
                stops=state.stops,
                device=state.device,
                always=command.always,
                shot=command.shot,
                style=command.style,
                within=command.within and self.presets.between(command.within, state),
            )
            self.following.start(order, at=command.at)

    def export_map(self, command: ExportMap) -> MapFile:
        whole = self.active_map.export(command.earlier)
        if command.format == "oculo":
            return whole
        stored, zoom = map_file.parse(whole.text, self._learner), self.active_map.stored.zoom
        with suppress(OculoError):
            zoom = self._bus.call(GetMotorState(fresh=True), head=self.head.name, timeout_s=1).zoom or 0
        return MapFile(text=calibration_file.write(stored, zoom, command.format, self.head.name))

    def replace_map(self, text: str | None) -> None:
        with self._doing("idle", threading.Event()):
            self.active_map.replace(text)

    def close(self) -> None:
        """Leaves the order to follow standing, for the head's next learner."""
        self.head.mandate.cancelled.set()
        self.store.save()
        self._telemetry.close()

    def _home(self, declared: Pose | None) -> Stance | None:
        return self.presets.home(declared, self.active_map.stored.first_view, self.active_map.stored.units)

    def _point(
        self,
        cancelled: threading.Event,
        action: Callable[[SaccadeController, Stance | None, MotorState], Arrived],
    ) -> Arrived:
        def act(controller: SaccadeController) -> Arrived:
            motor = self.head.state()
            home = self.presets.home(motor.home, self.active_map.stored.first_view, motor.units)
            return action(controller, home, motor)

        with self._doing("looking", cancelled):
            return self.active_map.with_controller(act)

    @contextmanager
    def _jogger(self, cancelled: threading.Event) -> Iterator[Jogger]:
        with self._doing("jogging", cancelled):
            self.active_map.expect(self.head.state())
            yield Jogger(self.active_map.controller, self.head)

    def _follow_nothing(self) -> None:
        self.following.withdraw()
        self.store.save()
        self.following.wait()
        if self.store.holds_withdrawn_order:
            raise OculoError(
                "The head no longer follows, but Redis does not answer, so a restart before it is back "
                "would start it again. `oculo stop` holds regardless.",
                Code.NO_STORE,
            )

    @contextmanager
    def _doing(self, activity: Activity, cancelled: threading.Event) -> Iterator[None]:
        """Takes the head, which ends following unless the command is refused before it has moved.

        It never queues: a point would be stale by its turn.
        """
        if not self._lock.acquire(blocking=False):
            doing = "with another command" if self._activity == "idle" else self._activity
            raise OculoError(f"The head is busy {doing}. Try again, or use `oculo stop`.", Code.BUSY)
        self._activity = activity
        self.following.set_aside()
        self.head.mandate, moves = Mandate(cancelled), self.head.moves
        try:
            yield
        except OculoError:
            if moves == self.head.moves and not cancelled.is_set():
                self.following.take_up()
            raise
        finally:
            if not self.following.order:
                self.following.withdraw()
            self.active_map.note_target()
            self._activity = "idle"
            self._lock.release()
            self.store.save(wait_s=0.2)


def _require_possible(command: Follow, motor: MotorState, found: Detections) -> None:
    if command.at and not (-0.5 <= command.at[0] < found.width and -0.5 <= command.at[1] < found.height):
        raise OculoError(
            f"That point is outside the picture, which is {found.width} × {found.height}.", Code.OUTSIDE_FRAME
        )
    zooms = command.shot != "keep"
    if zooms and (command.style == "saccades" or not (motor.speeds and motor.speeds.zoom)):
        raise OculoError(
            "A shot needs smooth following, and a zoom that can be read and driven at a speed.", Code.INVALID
        )
    if (zooms or command.style == "smooth") and (found.needs_rest or not motor.speeds):
        why = (
            "this detector needs the head at rest" if motor.speeds else "this head can't be driven at a speed"
        )
        raise OculoError(f"It can follow only by saccades, since {why}.", Code.INVALID)
