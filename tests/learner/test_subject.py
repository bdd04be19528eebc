from collections import Counter

import numpy as np
import pytest

from oculo.messages.camera import Target
from oculo_learner.control import subject
from oculo_learner.control.subject import Seen, SubjectTracker
from tests.harness import crowd
from tests.harness.people import pets_boxes

RED, BLUE, GREY = (bytes(colour * 6) for colour in ([110, 220, 190], [70, 140, 50], [120, 128, 128]))


def someone(pan, colours=b"", label="", height=0.3):
    """`pan` gives their place from the time, or None while they are hidden."""
    size = np.array([height / 3, height])
    target = Target(x=0, y=0, size_px=100, appearance=colours, label=label)
    return pan, size, target


def watch(cast, seconds, near=None, seed=0, in_view=True):
    """Who was given in each tenth of a second, and how many subjects were taken. The view is 1 radian."""
    random = np.random.default_rng(seed)
    tracker, given = SubjectTracker(None if near is None else np.array([near, 0.0])), []
    for time_s in np.arange(0, seconds, 0.1):
        error = random.normal(0, 0.012, 2)
        seen = {
            who: Seen(error + random.normal((place, 0), 0.005), size, target)
            for who, (pan, size, target) in enumerate(cast)
            if (place := pan(time_s)) is not None
        }
        chosen = tracker.update(
            time_s, [seen[who] for who in random.permutation(list(seen))], lambda _: in_view, 1.0
        )
        given.append(next((who for who in seen if seen[who] is chosen), None))
    return given, tracker.identity


def test_the_most_prominent_is_taken_unless_one_is_picked():
    cast = [someone(lambda _: -0.2, height=0.2), someone(lambda _: 0.2)]
    assert set(watch(cast, 3)[0]) == {1}
    assert set(watch(cast, 3, near=-0.18)[0]) == {0}


def test_a_pick_waits_for_one_whom_the_detector_missed_at_first():
    cast = [someone(lambda t: 0 if t > 0.45 else None), someone(lambda _: 0.3)]
    assert watch(cast, 1, near=0)[0] == [None] * 5 + [0] * 5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("colours", [(RED, BLUE), (b"", b"")], ids=["people", "blobs"])
def test_it_stays_through_a_crossing(seed, colours):
    behind = someone(lambda t: 0.15 * (t - 3) if abs(t - 3) > 0.4 else None, colours[0])
    given, taken = watch([behind, someone(lambda t: -0.15 * (t - 3), colours[1])], 6, -0.45, seed)
    assert (1 in given, given[-15:], taken) == (False, [0] * 15, 1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("marks", [({"colours": RED}, {"colours": BLUE}), ({"label": "1"}, {"label": "2"})])
def test_two_who_meet_and_turn_back_are_told_apart(seed, marks):
    cast = [
        someone(lambda t: -0.15 * abs(t - 3), **marks[0]),
        someone(lambda t: 0.15 * abs(t - 3), **marks[1]),
    ]
    given, _ = watch(cast, 6, -0.45, seed)
    assert (1 in given, given[-15:]) == (False, [0] * 15)


@pytest.mark.parametrize("back_at", [0.45, -0.2])
def test_it_waits_out_an_occlusion_while_another_walks_by(back_at):
    hidden = someone(lambda t: 0.1 * t if t < 2 else back_at if t > 5 else None, RED)
    given, taken = watch([hidden, someone(lambda t: 0.6 - 0.1 * t, BLUE, height=0.28)], 6.5)
    assert (1 in given, given[-5:], taken) == (False, [0] * 5, 1)


def test_a_poster_gives_way_to_a_walker_who_is_then_kept_though_still():
    cast = [someone(lambda _: -0.3, GREY, height=0.5), someone(lambda t: 0.1 * min(t, 3), RED)]
    given, taken = watch([*cast, someone(lambda t: 1.2 - 0.1 * t if t > 5 else None, BLUE)], 20)
    assert (given[0], set(given[20:]), taken) == (0, {1}, 2)


def test_one_who_was_picked_is_kept_though_still():
    assert set(watch([someone(lambda _: 0, GREY), someone(lambda t: 0.2 + 0.1 * t, RED)], 6, 0)[0]) == {0}


def test_a_lone_subject_is_kept_through_a_change_of_looks():
    cast = [
        someone(lambda t: 0 if t < 2 else None, RED),
        someone(lambda t: 0 if t >= 2 else None, BLUE, height=0.2),
    ]
    given, taken = watch(cast, 4)
    assert (None in given, taken) == (False, 1)


def test_after_a_long_loss_the_lost_one_comes_before_a_stranger():
    lost = someone(lambda t: 0.1 * t if t < 2 else -0.3 if t > 30 else None, RED)
    stranger = someone(lambda t: 0.2 if t > 30 else None, BLUE, height=0.4)
    given, taken = watch([lost, stranger], 32)
    assert (1 in given, given[-1], taken) == (False, 0, 1)


@pytest.mark.parametrize(("in_view", "wait_s"), [(False, subject.LONG_LOSS_S), (True, subject.HIDDEN_S)])
def test_another_is_taken_in_the_end(in_view, wait_s):
    cast = [someone(lambda t: 0 if t < 1 else None, RED), someone(lambda _: 0.3, BLUE)]
    given, taken = watch(cast, 18, near=0, in_view=in_view)
    assert (given.index(1) / 10, taken) == (pytest.approx(1 + wait_s, abs=0.2), 2)


def test_a_stream_of_strangers_of_any_size_takes_bounded_memory():
    random, tracker = np.random.default_rng(0), SubjectTracker()
    for step in range(60):
        seen = [
            Seen(
                random.uniform(-3, 3, 2),
                random.choice([0, 0.01, 1], 2),
                Target(x=0, y=0, size_px=0, appearance=random.bytes(random.choice([0, 5, 18]))),
            )
            for _ in range(random.integers(40))
        ]
        chosen = tracker.update(step // 2 / 10, seen, lambda _: True, 1.0)
        assert chosen is None or any(chosen is each for each in seen)
        assert len(tracker._tracks) <= subject.MOST_TRACKS


@pytest.mark.ci
def test_real_people_are_kept_far_better_than_by_nearness(test_data):
    boxes, look = pets_boxes(test_data), crowd.looker(test_data)
    ours, nearest = (
        sum((crowd.follow(person, boxes, look, kind) for person in (5, 7, 19)), Counter())
        for kind in (SubjectTracker, crowd.NearestDetection)
    )
    assert ours["middle"] > 0.8 * ours["frames"]
    assert ours["wrong"] < nearest["wrong"] / 3
