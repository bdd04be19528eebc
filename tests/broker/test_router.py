"""The broker's decisions, with a clock and connections that the test holds."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.messages.broker import SILENCE_S
from oculo_broker import registry, router
from tests.harness.board import Board
from tests.harness.broker import frames


@pytest.fixture
def board():
    return Board()


def test_callers_who_use_the_same_id_each_get_their_own_answer_once(board):
    board.hello("pi", service="motor", clock_s=7.0)
    board.send("box/a", "motor.state", id=1)
    board.send("box/b", "motor.state", id=1)
    first, second = board.heard("pi")
    assert first["echo_s"] == 7.0
    for command, pose in ((second, 2), (first, 1), (first, 3)):
        board.send("pi", "motor.state", {"pose": pose}, kind="reply", id=command["id"])
    assert [(m["id"], m["body"]) for m in board.heard("box/a")] == [(1, {"pose": 1})]
    assert [(m["id"], m["body"]) for m in board.heard("box/b")] == [(1, {"pose": 2})]


def test_an_answer_owed_to_an_earlier_broker_does_not_confirm_a_stop(board):
    board.hello("pi", service="motor")
    board.send("box", "motor.move")
    restarted = Board()
    restarted.hello("pi", service="motor")
    restarted.send("box", "motor.stop")
    restarted.send("pi", "motor.move", kind="reply", id=board.heard("pi")[0]["id"])
    assert restarted.heard("box") == []


def test_only_the_service_that_was_asked_can_answer(board):
    board.hello("pi", service="motor")
    board.hello("laptop")
    board.send("box", "motor.stop")
    board.send("laptop", "motor.stop", kind="reply", id=board.heard("pi")[0]["id"])
    assert board.heard("box") == []


@pytest.mark.parametrize(
    ("key", "allowed"),
    [
        ("operator", {"motor", "camera", "learner", "analysis", "console", "other head"}),
        ("pi", {"motor", "camera", "learner"}),
        ("laptop", {"analysis"}),
        ("tower", set()),
        ("stranger", set()),
    ],
)
def test_what_each_role_may_call(board, key, allowed):
    services = "motor", "camera", "learner", "analysis", "console"
    codes = {service: board.send(key, f"{service}.anything") for service in services}
    codes["other head"] = board.send(key, "motor.move", head="desk")
    assert {name for name, code in codes.items() if code != "forbidden"} == allowed


def test_a_key_serves_only_as_what_it_was_enrolled_for(board):
    assert board.hello("pi/1", service="motor", head="desk") == "forbidden"
    assert board.hello("pi/2", service="motor", every_head=True) == "forbidden"
    assert board.hello("pi/3", service="learner") == "forbidden"
    assert board.hello("tower/1", service="analysis", every_head=True) == "forbidden"
    assert board.hello("tower/2", service="worker") == "forbidden"
    assert board.hello("operator", service="camera") == "forbidden"
    assert board.hello("box", service="broker") == "forbidden"
    assert board.services() == {}


def test_events_come_only_from_their_service_and_go_only_to_those_who_may_hear(board):
    board.hello("box", service="learner", every_head=True)
    for listener in ("operator", "pi", "laptop"):
        board.hello(listener, topics=["learner.moved"], every_head=True)
    board.hello("operator/desk", topics=["learner.moved"], head="desk")
    for head in ("door", "desk"):
        board.send("box", "learner.moved", kind="event", head=head)
    assert board.send("pi", "learner.moved", kind="event") == "forbidden"
    heard = {peer: [m["head"] for m in board.heard(peer)] for peer in list(board.inboxes)}
    assert heard == {
        "box": [],
        "operator": ["door", "desk"],
        "pi": ["door"],
        "laptop": [],
        "operator/desk": ["desk"],
    }


def test_a_revoked_key_is_sent_nothing_more_even_before_it_next_speaks(board):
    board.hello("pi", service="motor")
    board.hello("operator", topics=["learner.moved"])
    board.hello("box", service="learner")
    board.send("operator", "learner.export")
    del board.grants["pi"], board.grants["operator"]
    board.send("box", "learner.export", kind="reply", id=board.heard("box")[0]["id"])
    board.send("box", "learner.moved", kind="event")
    assert board.send("box", "motor.move") == "unavailable"
    assert board.heard("pi") == board.heard("operator") == []


def test_taking_a_dead_services_address_does_not_take_its_commands(board):
    board.hello("pi", service="motor")
    board.send("pi", "broker.hello", key="laptop")
    assert board.send("box", "motor.move") == "unavailable"


def test_a_silent_service_is_reported_down_and_its_callers_are_told(board):
    board.hello("pi", service="motor")
    board.send("box", "motor.move")
    board.wait(SILENCE_S + 0.1)
    assert board.heard("box")[0]["body"]["code"] == "unavailable"
    assert board.services() == {("motor", "door"): False}
    board.wait(registry.REMEMBER_S)
    assert board.services() == {}


def test_a_restart_takes_over_at_once_but_a_second_process_waits(board):
    board.hello("pi/old", service="motor")
    board.send("box", "motor.move")
    assert board.hello("box/rival", service="motor") == board.hello("pi/new", service="motor") == "busy"
    board.gone.add("pi/old")
    board.hello("pi/new", service="motor")
    assert board.heard("box")[0]["body"]["code"] == "unavailable"
    board.send("box", "motor.state")
    assert [message["topic"] for message in board.heard("pi/new")] == ["motor.state"]


@pytest.mark.parametrize(
    ("running_s", "age_s"),
    [(60, 30), (1, 2), (60, -9000)],
    ids=["late", "before a restart", "before a reboot"],
)
def test_a_stale_command_is_refused_unless_it_is_a_stop(board, running_s, age_s):
    board.wait(running_s)
    board.hello("pi", service="motor")
    assert board.send("box", "motor.move", echo_s=board.now_s - age_s) == "expired"
    assert board.send("box", "motor.move", echo_s=board.now_s - 1) is None
    assert board.send("box", "motor.stop", echo_s=board.now_s - age_s) is None


def test_a_deaf_service_is_owed_a_bounded_number_of_commands_and_still_gets_a_stop(board):
    board.hello("pi", service="motor")
    codes = [board.send("box", "motor.state") for _ in range(router.MAX_UNANSWERED + 1)]
    assert (set(codes[:-1]), codes[-1]) == ({None}, "busy")
    assert board.send("box", "motor.stop") is None


def topics(messages):
    return [message["topic"] for message in messages]


def test_a_deaf_learner_is_still_sent_what_ends_motion(board):
    board.hello("box/learner", service="learner", every_head=True)
    for _ in range(router.MAX_UNANSWERED):
        board.send("box", "learner.look", head="desk")
    assert board.send("box", "learner.follow", {"detector": "tag"}) == "busy"
    assert board.send("box", "learner.follow", {"detector": None}) is None
    assert board.send("box", "learner.cancel") is None


def test_a_stop_waits_for_its_motor_through_a_restart_and_goes_ahead_of_all_else(board):
    board.hello("box/learner", service="learner", every_head=True, topics=["motor.stopped"])
    assert board.send("box", "motor.stop") == "stop_kept"
    assert topics(board.heard("box/learner")) == ["motor.stopped"]
    assert board.send("box", "motor.resume") == "unavailable"
    board.restart()
    board.hello("pi", service="motor")
    assert board.send("box", "motor.move") == "stopped"
    board.send("box", "motor.state")
    assert topics(board.heard("pi")) == ["motor.stop", "motor.state"]


def test_a_stop_sent_into_a_cut_link_is_kept_and_sent_again(board):
    board.hello("pi/1", service="motor")
    board.send("box", "motor.stop")
    board.wait(SILENCE_S + 0.1)
    assert board.heard("box")[0]["body"]["code"] == "stop_kept"
    board.hello("pi/2", service="motor")
    assert topics(board.heard("pi/2")) == ["motor.stop"]


@pytest.mark.parametrize("overtaken", [False, True])
def test_only_a_confirmed_resume_that_came_after_the_stop_releases_it(board, overtaken):
    board.hello("pi", service="motor")
    for topic in ["motor.stop", "motor.resume"] + ["motor.stop"] * overtaken:
        board.send("box", topic)
    assert board.send("box", "motor.move") == "stopped"
    board.send("pi", "motor.resume", kind="reply", id=board.heard("pi")[1]["id"])
    for topic in ("motor.move", "motor.zoom"):
        assert board.send("box", topic) == ("stopped" if overtaken else None)


def test_a_motor_that_takes_over_from_a_stopped_one_is_stopped(board):
    board.hello("pi/first", service="motor", stopped=True)
    assert board.hello("pi/copy", service="motor") == "busy"
    board.router.hang_up({b"pi/first"})
    board.hello("pi/copy", service="motor")
    assert topics(board.heard("pi/copy")) == ["motor.stop"]


def test_only_the_broker_says_whose_a_command_is(board):
    board.hello("box", service="analysis", every_head=True)
    board.send("laptop", "analysis.list", owner=None)
    board.send("operator", "analysis.list", owner="laptop")
    assert [message["owner"] for message in board.heard("box")] == ["laptop", None]


def test_one_key_cannot_fill_the_roster_now_or_with_its_dead(board):
    for wave in range(registry.MAX_SILENT // registry.MAX_PEERS_PER_KEY + 2):
        names = [f"{wave}-{number}" for number in range(registry.MAX_PEERS_PER_KEY + 1)]
        codes = [
            board.hello(f"tower/{name}", service="worker", instance=name, every_head=True) for name in names
        ]
        assert codes.count("busy") == 1
        board.wait(SILENCE_S + 0.1)
    assert len(board.router.registry.services) == registry.MAX_SILENT
    assert board.hello("pi", service="motor") is None


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
HEADER = st.dictionaries(st.sampled_from(["version", "kind", "id", "head", "echo_s"]), VALUES, max_size=2)
HELLO = st.dictionaries(st.sampled_from(["service", "pid", "clock_s", "topics", "metrics"]), VALUES)


@given(
    st.lists(st.binary(), max_size=3) | st.builds(lambda h, b: frames("broker.hello", b, **h), HEADER, HELLO)
)
def test_nothing_that_arrives_keeps_the_broker_from_answering(message):
    board = Board()
    with contextlib.suppress(OculoError):
        board.router.receive(b"box", "box", message, board.now_s)
    board.hello("pi", service="motor")
    assert board.services()["motor", "door"]


@pytest.mark.parametrize("topic", ["motor.move", "motor.zoom", "motor.drive"])
def test_no_motion_passes_a_held_stop_or_comes_from_a_displaced_learner(board, topic):
    board.hello("pi", service="motor")
    assert board.send("box", topic) is None
    assert board.send("box", topic, term=1) == "expired"
    board.send("box", "motor.stop")
    assert board.send("box", topic) == "stopped"
    assert topics(board.heard("pi")) == [topic, "motor.stop"]
