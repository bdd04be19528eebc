"""Commands and failures in any order, in virtual time. Each move that the device begins must be wanted."""

import json
import math
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from oculo import store
from oculo.bus.shared_service import SharedService
from oculo.bus.wire import MAX_COMMAND_AGE_S
from oculo.errors import OculoError
from oculo.messages.broker import ListServices
from oculo.messages.learner import ImportMap
from oculo_learner import sessions
from oculo_learner.follow_task import LAPSE_S
from oculo_learner.maps.file import StoredMap
from oculo_learner.maps.paper import StoredPaperMap
from tests.harness.system import redis_of, system
from tests.harness.virtual_site import virtual_site

MAP_KEY = store.head_key("default", "map:paper")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with system(tmp_path_factory.mktemp("store"), ["broker"]) as (_, supervisor):
        client = redis_of(supervisor)
        client.config_set("appendfsync", "no")
        yield client


@dataclass
class Asked:
    """One command, as its caller saw it. One that failed may still take effect for a few seconds."""

    name: str
    begun: int
    ended: float = math.inf
    worked: bool = False
    effect_until_s: float = math.inf


class Run:
    """Knows only what the users were told, and what the device did."""

    def __init__(self, site):
        self.site, self.clock = site, site.scheduler
        self._clients = {"box": site.client(on_robot=False), "robot": site.client(on_robot=True)}
        self._asked, self._faults, self._events = [], [], 0
        self.moves = self._imports = self._imported = self._stored_moves = 0
        site.on_move = self._judge
        self.import_map()
        self.wait(2)
        assert self._imported

    def _ask(self, name, action, machine="box"):
        def run(client):
            self._events += 1
            self._asked.append(asked := Asked(name, self._events))
            try:
                action(client)
                asked.worked = True
            except OculoError as error:
                asked.worked = error.code == "stop_kept"
            self._events += 1
            asked.ended = self._events
            asked.effect_until_s = self.clock.now_s + (0 if asked.worked else MAX_COMMAND_AGE_S)
            if not asked.worked:
                self.clock.sleep(MAX_COMMAND_AGE_S)
                self._events += 1
                asked.ended = self._events

        self._clients[machine](run)

    def _stands(self, *enders, against):
        """Whether one of `enders` worked, and began after every command named `against` had ended."""
        last = max((asked.ended for asked in self._asked if asked.name == against), default=0)
        return any(asked.name in enders and asked.worked and asked.begun > last for asked in self._asked)

    def _judge(self):
        """It only notes a fault, since the motor would take an exception for the device's."""
        self.moves += 1
        looking = any(a.name == "look" and a.effect_until_s > self.clock.now_s for a in self._asked)
        ordered = any(asked.name == "follow" for asked in self._asked)
        following = ordered and not self._stands("stop", "follow off", against="follow")
        if self.stopped:
            self._faults.append("A move began after a stop was accepted")
        elif not (looking or following):
            self._faults.append("A move began that nobody wanted")

    @property
    def stopped(self):
        return self._stands("stop", against="resume")

    def follow(self, always=False):
        self._ask("follow", lambda client: client.follow("tag", always=always))

    def follow_off(self):
        self._ask("follow off", lambda client: client.follow("off"))

    def look(self):
        self._ask("look", lambda client: client.look(50, 50))

    def stop(self, machine="box"):
        self._ask("stop", lambda client: client.stop(), machine)

    def resume(self):
        self._ask("resume", lambda client: client.resume())

    def import_map(self):
        """Each is marked by a count of moves that no earlier one could reach."""
        self._imports += 1
        mark = self._imports * 100_000
        text = StoredMap(moves=mark, map=StoredPaperMap(reach=(300, 300))).model_dump_json()

        def action(client):
            client.bus.call(ImportMap(text=text))
            self._imported = mark

        if all(asked.ended < math.inf for asked in self._asked if asked.name == "import"):
            self._ask("import", action)

    def cut(self, cut):
        self.site.link_cut = cut

    def cut_off(self, name, cut):
        self.site.cut_off = {self.site.processes.get(name)} if cut else set()

    def fill_disk(self, full):
        self.site.disk_full = full

    def kill(self, name):
        self.site.kill(name)

    def start(self, name):
        self.site.start(name)

    def freeze(self, name, frozen):
        if process := self.site.processes.get(name):
            process.frozen = frozen

    def wait(self, seconds):
        self.clock.run_for(seconds)
        assert not self._faults
        stored = json.loads(self.site.redis.get(MAP_KEY))["moves"]
        assert stored >= max(self._imported, self._stored_moves), "An older map came back"
        self._stored_moves = stored

    def moves_in(self, seconds):
        before = self.moves
        self.wait(seconds)
        return self.moves - before


@contextmanager
def run_of(server, seed=0):
    server.flushall()
    with tempfile.TemporaryDirectory() as folder, virtual_site(Path(folder), server, seed) as site:
        yield Run(site)


LEARNERS = "learner", "second learner"
STOPS = [("stop", machine) for machine in ("box", "box", "robot")]
COMMANDS = [(name,) for name in ("follow", "follow_off", "look", "look", "resume", "resume", "import_map")]
FAILURES = [
    *3 * [(("cut", True), ("cut", False))],
    *2 * [(("fill_disk", True), ("fill_disk", False))],
    *2 * [(("start", "second learner"), ("kill", "second learner"))],
    *2 * [(("kill", name), ("start", name)) for name in ("broker", "motor", "learner")],
    *[(("freeze", name, True), ("freeze", name, False)) for name in ("motor", *LEARNERS)],
    *[(("cut_off", name, True), ("cut_off", name, False)) for name in LEARNERS],
]
"""Each with what ends it."""


def sequence(dice):
    """A few times over: the head follows, and then failures begin and end among commands, in any order."""
    yield from [("start", name) for name in ("second learner", "spares") if dice.random() < 0.7]
    for _ in range(3):
        yield from [("resume",), ("wait", dice.choice([0, 2])), ("follow",), ("wait", dice.choice([0, 2, 5]))]
        failures, ends = zip(*dice.choices(FAILURES, k=3), strict=True)
        during = [*failures, dice.choice([*STOPS, ("follow_off",)]), dice.choice(COMMANDS)]
        for steps in (during, [*ends, dice.choice(COMMANDS)]):
            for step in dice.sample(steps, k=len(steps)):
                yield from [step, ("wait", dice.choice([0, 0.1, 0.5, 1.5, 6, 6]))]
        yield from [("wait", 6), dice.choice(COMMANDS), ("wait", 3)]


@pytest.mark.parametrize("examples", [25, pytest.param(250, marks=pytest.mark.ci)])
def test_no_order_of_commands_and_failures_loses_a_stop_or_moves_the_head_unasked(server, examples):
    seen = Counter()

    @settings(max_examples=examples, phases=[Phase.generate])
    @given(st.integers(0, 2**32), st.randoms(use_true_random=True))
    def check(seed, dice):
        with run_of(server, seed) as run:
            for name, *arguments in sequence(dice):
                note(f"{name} {arguments}")
                owners = run.site.owners()
                getattr(run, name)(*arguments)
                seen["taken from a live learner"] += len(run.site.owners()) > len(owners) > 0
                seen["stopped while cut off"] += run.stopped and run.site.link_cut
                seen["stopped on a full disk"] += run.stopped and run.site.disk_full
            seen["moves"] += run.moves

    check()
    assert min(seen.values()) >= 5, f"The sequences tried too little: {seen}"


def test_a_learner_that_was_displaced_neither_follows_nor_saves_even_when_it_takes_over_again(server):
    with run_of(server) as run:
        run.follow()
        run.start("second learner")
        assert run.moves_in(3)
        run.freeze("learner", True)
        run.wait(8)
        assert run.moves_in(3), "the second learner should have taken the order over"
        run.import_map()
        run.wait(2)
        run.freeze("learner", False)
        assert not run.moves_in(3)
        run.kill("second learner")
        assert not run.moves_in(6)
        run.follow()
        assert run.moves_in(3)


def test_a_learner_that_froze_just_as_its_term_was_confirmed_cannot_claim_the_head_later(server, monkeypatch):
    confirm = SharedService.confirm

    def then_freeze(*arguments):
        monkeypatch.undo()
        confirmed, run.clock.process.frozen = confirm(*arguments), True
        run.clock.sleep(0)
        return confirmed

    with run_of(server) as run:
        run.kill("learner")
        monkeypatch.setattr(SharedService, "confirm", then_freeze)
        run.start("learner")
        run.wait(4)
        run.start("second learner")
        run.wait(8)
        claim = server.get(key := store.head_key("default", "owner"))
        run.freeze("learner", False)
        run.wait(3)
        assert (run.site.owners(), server.get(key)) == (["second learner"], claim)


def test_a_learner_that_was_cut_off_does_not_fill_a_wiped_store_with_its_old_map(server):
    with run_of(server) as run:
        run.start("second learner")
        run.cut_off("learner", True)
        run.freeze("learner", True)
        run.wait(8)
        run.import_map()
        run.wait(2)
        run.freeze("second learner", True)
        server.flushall()
        run.freeze("learner", False)
        run.clock.run_for(2)
        assert not server.exists(MAP_KEY)
        run.freeze("second learner", False)
        run.wait(2)


def test_a_learner_that_joins_gets_a_head_only_at_rest_and_with_its_map_and_its_order(server):
    with run_of(server) as run:
        run.follow()
        assert run.moves_in(3)
        for spare in ("left", "right"):  # They never get as far as looking for a target.
            server.copy(store.head_key("default", "follow"), store.head_key(spare, "follow"))
        run.start("spares")
        run.wait(4)
        run.start("second learner")
        assert run.moves_in(sessions.SUBJECT_GONE_S + 5)
        assert run.site.owners() == ["learner"]

        run.site.target_in_view = False
        run.wait(sessions.SUBJECT_GONE_S - 5)
        learned = server.get(MAP_KEY)
        assert run.site.owners() == ["learner"]
        assert not run.moves_in(15)
        assert (run.site.owners(), server.get(MAP_KEY)) == (["second learner"], learned)
        run.site.target_in_view = True
        assert run.moves_in(3)


def test_a_learner_whose_core_is_full_says_so_until_it_is_not(server, monkeypatch, caplog):
    with run_of(server) as run:
        ask, said = run.site.client(on_robot=False), []
        for cores in (0.5, 0.95, 0.5):
            began_s, used_s = run.clock.now_s, sessions.process_time()
            monkeypatch.setattr(
                sessions, "process_time", lambda c=cores, b=began_s, u=used_s: u + c * (run.clock.now_s - b)
            )
            run.wait(sessions.LOAD_WINDOW_S + 3)
            ask(
                lambda client: said.append(
                    any(each.overloaded for each in client.bus.call(ListServices()).services)
                )
            )
            run.wait(2)
    assert (said, caplog.text.count("Start another")) == ([False, True, False], 1)


def test_an_order_in_format_1_is_carried_out_and_then_names_its_device(server):
    key = store.head_key("default", "follow")
    with run_of(server) as run:
        run.kill("learner")
        server.set(key, json.dumps({"format": 1, "detector": "tag", "home": None, "units": "", "stops": 0}))
        run.site.on_move = (moves := Mock())
        run.start("learner")
        run.wait(20)
        stored = json.loads(server.get(key))
        assert (moves.called, stored["format"], len(stored["device"])) == (True, 2, 16)
        assert 0 < server.ttl(key) <= LAPSE_S


def test_follow_off_also_ends_an_order_that_a_failing_look_had_set_aside(server):
    with run_of(server) as run:
        run.follow()
        assert run.moves_in(3)
        run.freeze("camera", True)
        run.look()
        run.wait(0.5)
        run.follow_off()
        run.wait(15)
        run.freeze("camera", False)
        assert not run.moves_in(10)


@pytest.mark.parametrize(
    ("away_s", "always", "resumes"),
    [(LAPSE_S - 20, False, True), (LAPSE_S + 5, False, False), (LAPSE_S + 5, True, True)],
)
def test_an_order_lapses_after_five_minutes_without_its_head(server, away_s, always, resumes):
    with run_of(server) as run:
        run.follow(always)
        assert run.moves_in(3)
        left_s = server.ttl(store.head_key("default", "follow"))
        assert left_s == -1 if always else LAPSE_S - 30 < left_s <= LAPSE_S
        for process in run.site.processes.values():  # As when a laptop sleeps.
            process.frozen = True
        run.wait(away_s)
        for process in run.site.processes.values():
            process.frozen = False
        run.wait(8)
        assert bool(run.moves_in(5)) == resumes
