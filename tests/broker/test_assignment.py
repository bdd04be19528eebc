"""How the broker shares the heads among learners."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.messages.broker import MAX_HEADS, SILENCE_S
from oculo_broker.assignment import RALLY_S
from tests.harness.board import Board


class Fleet(Board):
    """Its learners open what they are given, unless they are told otherwise."""

    def __init__(self, heads=0):
        super().__init__()
        self.heads, self.learners, self.welcomes = [f"head-{number}" for number in range(heads)], {}, {}

    def _deliver(self, address, message):
        delivery = super()._deliver(address, message)
        if delivery == "queued" and "terms" in (body := self.inboxes[address.decode()][-1]["body"]):
            self.welcomes[address.decode()] = body
        return delivery

    def terms(self, learner):
        return self.welcomes.get(learner, {}).get("terms", {})

    def join(self, learner, **share):
        self.learners[learner] = share
        return self.greet(learner)

    def greet(self, learner, **hello):
        share = {"heads": list(self.terms(learner))} | self.learners.get(learner, {})
        return self.hello(learner, service="learner", every_head=True, share=share, **hello)

    def run(self, seconds):
        for _ in range(int(seconds) + 1):
            for head in self.heads:
                self.hello(f"box/{head}", head, service="motor")
            for learner in self.learners:
                self.greet(learner)
            self.wait(1)

    def as_owner(self, learner, topic, head, term=None):
        return self.send(learner, topic, head=head, term=term or self.terms(learner)[head])

    def even_out(self):
        for learner in self.learners:
            for head in list(self.terms(learner)):
                self.as_owner(learner, "broker.release", head)

    def listed(self):
        """Each learner's heads by its name, and None for one that is down."""
        self.send("box/asker", "broker.services")
        infos = [
            info for info in self.heard("box/asker")[0]["body"]["services"] if info["service"] == "learner"
        ]
        return {info["instance"]: info["heads"] if info["alive"] else None for info in infos}


def fleet_of(heads, *learners):
    fleet = Fleet(heads)
    for learner in learners:
        fleet.join(learner)
    fleet.run(RALLY_S)
    return fleet


def test_a_command_goes_to_its_heads_owner_which_has_heard_of_its_term_by_then():
    fleet = fleet_of(2, "box/a", "rack")
    for head in [*fleet.heads, "new"]:
        fleet.inboxes.clear()
        fleet.send("operator", "learner.look", head=head)
        (owner,) = fleet.inboxes
        assert head in fleet.terms(owner)
        assert fleet.inboxes[owner][-1]["topic"] == "learner.look"


def test_a_silent_learners_heads_pass_on_and_its_terms_are_over_even_if_it_gets_them_back():
    fleet = fleet_of(4, "box/a", "box/b")
    head, term = next(iter(fleet.terms("box/a").items()))
    assert fleet.as_owner("box/a", "motor.move", head) is None
    assert fleet.as_owner("box/b", "motor.move", head, term) == "expired"
    del fleet.learners["box/a"]
    fleet.run(SILENCE_S)
    assert {name: heads and len(heads) for name, heads in fleet.listed().items()} == {
        "main": None,
        "main-2": 4,
    }
    fleet.join("box/a")
    assert fleet.terms("box/a") == {}
    fleet.router.hang_up({b"box/b"})
    fleet.wait(0)
    for topic in ("motor.move", "broker.confirm"):
        assert (fleet.as_owner("box/a", topic, head, term), fleet.as_owner("box/a", topic, head)) == (
            "expired",
            None,
        )


def test_a_restarted_broker_leaves_each_head_where_it_was_even_if_another_learner_is_back_first():
    fleet = fleet_of(4, "box/a", "box/b")
    before, late = fleet.listed(), fleet.learners.pop("box/b")
    fleet.restart()
    fleet.run(1)
    fleet.send("operator", "learner.state", head=before["main-2"][0])
    fleet.join("box/b", **late)
    assert fleet.listed() == before


def test_a_head_is_not_released_while_a_command_for_it_is_on_its_way():
    fleet = fleet_of(2, "box/a")
    assert fleet.as_owner("box/a", "broker.release", "head-0") == "busy"
    fleet.join("box/b")
    fleet.send("operator", "learner.look", head="head-0")
    assert [fleet.as_owner("box/a", "broker.release", head) for head in fleet.heads] == ["busy", None]


def test_a_learner_that_cannot_reach_the_store_gets_no_head_and_loses_those_that_it_has_not_opened():
    fleet = fleet_of(4, "box/a", "box/b")
    kept, _ = fleet.terms("box/b")
    fleet.join("box/b", ready=False, heads=[kept])
    fleet.run(SILENCE_S + 1)
    fleet.even_out()
    assert (len(fleet.terms("box/a")), list(fleet.terms("box/b"))) == (3, [kept])


def test_mistyped_heads_take_bounded_room_and_not_for_long():
    fleet = Fleet()
    fleet.join("box/a", heads=[])
    for number in range(MAX_HEADS):
        fleet.send("operator", "learner.state", head=f"typo-{number}")
        fleet.send("box/a", "learner.state", kind="failure", id=fleet.heard("box/a")[0]["id"])
    assert fleet.send("operator", "learner.state", head="more") == "full"
    fleet.run(SILENCE_S)
    assert fleet.listed() == {"main": []}


def test_a_restart_or_a_fresh_dial_takes_the_old_name_and_a_key_lends_its_own():
    fleet = fleet_of(0, "box/a", "rack/a", "rack/b")
    fleet.gone.add("rack/a")
    fleet.greet("rack/restarted", process="one")
    fleet.greet("rack/dialled afresh", process="one")
    assert fleet.listed() == {"main": [], "rack": [], "rack-2": []}


def test_a_learner_of_another_kind_of_map_waits():
    fleet = fleet_of(1, "box/a")
    assert fleet.join("box/b", kind="paper") == "busy"


def test_a_learners_key_reaches_only_its_own_heads_and_releases_no_stop():
    fleet = fleet_of(2, "box/a", "rack")
    (own,), (other,) = fleet.terms("rack"), fleet.terms("box/a")
    assert [fleet.send("rack", "motor.move", head=head) for head in (own, other)] == [None, "expired"]
    assert fleet.send("rack", "learner.moved", kind="event", head=other) == "expired"
    for topic in ("motor.resume", "learner.reset", "analysis.list", "console.address"):
        assert fleet.send("rack", topic, head=own) == "forbidden"
    assert fleet.hello("rack/1", other, service="learner") == "forbidden"
    assert fleet.hello("rack/2", own, service="motor") == "forbidden"


@pytest.mark.parametrize(("every_head", "recorded"), [(False, 1), (True, 2)])
def test_a_learner_hears_at_once_whose_frames_are_wanted(every_head, recorded):
    fleet = fleet_of(2, "box/a")
    assert fleet.welcomes["box/a"]["recorded"] == []
    fleet.hello("operator", "head-0", topics=["learner.stepped"], every_head=every_head)
    assert fleet.welcomes["box/a"]["recorded"] == fleet.heads[:recorded]


@given(st.integers(0, 9), st.lists(st.tuples(st.sampled_from("abcd"), st.booleans(), st.booleans())))
def test_however_learners_come_and_go_each_head_has_one_owner_and_the_shares_even_out(heads, changes):
    fleet = fleet_of(heads, "box/always")
    for name, joins, restarts in changes:
        if joins:
            fleet.join(f"box/{name}")
        elif fleet.learners.pop(f"box/{name}", None) is not None:
            fleet.router.hang_up({f"box/{name}".encode()})
        if restarts:
            fleet.restart()
        owned = [head for own in fleet.listed().values() for head in own or ()]
        assert len(owned) == len(set(owned))
    fleet.run(RALLY_S)
    for _ in fleet.learners:
        fleet.even_out()
    shares = [fleet.terms(learner) for learner in fleet.learners]
    assert sorted(head for share in shares for head in share) == fleet.heads
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
