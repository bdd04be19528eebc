"""Smooth following through real processes, as a user types it."""

import time

import pytest

from oculo import connect
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import direction
from tests.harness import pursuit
from tests.harness.system import oculo, redis_of, system
from tests.harness.waiting import until

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home, services = tmp_path_factory.mktemp("home"), ["broker", "camera", "motor", "learner"]
    rig = pursuit.conference_rig("even", 0.1, 0.1, zoom=1, fps=15)
    with (
        device.serving(SimulatedHead(rig, world.World(world.load("generated").panorama))) as simulator,
        system(home, services, camera=simulator.camera_url, motor=simulator.motor_url) as (_, supervisor),
        connect(home=home) as client,
    ):
        until(lambda: client.status().ready)
        assert (client.learn().warning, simulator.head.motor_deg.tolist()) == ("", [0, 0])
        until(lambda: redis_of(supervisor).keys("*dynamics"))
        yield home, client, simulator.head


def test_a_crossing_tag_is_followed_until_an_operator_or_a_stop_comes(running):
    home, client, head = running
    route = world.to_and_fro(60, 10, start_s=time.monotonic())
    head.world.things = [world.tag(route, 7)]
    oculo(home, "follow", "tag:7")
    until(lambda: head.motor_deg[0] > 35)
    assert head.miss_px(direction(*route(time.monotonic()))) < 640 / 6
    assert "following tag:7, smoothly" in oculo(home, "status").stdout

    until(lambda: head.drive((0, 15)) or client.status().paused)
    head.halt()
    assert "paused since somebody else" in oculo(home, "status").stdout
    client.stop()
    until(lambda: not client.status().following)
    client.resume()


def test_the_chosen_one_of_two_is_followed_within_the_stage(running):
    home, client, head = running
    for name, pan in (("left", -10), ("right", 30)):
        client.move(pan, 0, to=True)
        client.save_preset(name)
    client.home()
    head.world.things = [world.tag(world.fixed(8, 0), 1, width_deg=12), world.tag(world.fixed(-20, 0), 2)]
    oculo(home, "follow", "tag", "--at", "120,240", "--within", "left,right")
    until(lambda: head.motor_deg[0] < -6 and not head.remaining_s)
    assert head.motor_deg[0] > -13
    client.follow("off")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tag", "--shot", "close"], "A shot needs"),
        (["motion", "--style", "smooth"], "needs the head at rest"),
        (["tag", "--at", "900,10"], "outside the picture"),
        (["tag", "--within", "nowhere,else"], "no preset 'nowhere'"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_move(running, arguments, words):
    home, client, head = running
    moves = head.moves
    assert words in oculo(home, "follow", *arguments, check=False).stderr
    assert (head.moves, client.status().following) == (moves, None)
