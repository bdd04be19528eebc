import dataclasses

import numpy as np

from oculo.messages.learner import Look
from oculo_learner.control.explore import make_ready
from oculo_learner.control.follow import Follower, FollowPlan
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.takeover import Takeover
from oculo_learner.maps.paper import PaperMap
from oculo_sim import world
from tests.harness.scenarios import follow_for


def test_a_crossing_tag_stays_near_the_centre_and_is_taken_up_after_an_occlusion(head, controller):
    route = world.to_and_fro(40, 5, start_s=head.time_s)
    head.sim.world.things = things = [world.tag(route, 7), world.tag(world.fixed(8, 12), 3, width_deg=12)]
    follower = Follower(controller, FollowPlan("tag:7"), Takeover())
    assert np.mean(follow_for(head, follower, route, 3) <= 60) >= 0.9
    hidden, moves = things.pop(0), head.sim.moves
    follow_for(head, follower, route, 3.5)
    assert (head.sim.moves, follower.target) == (moves, None)
    things.append(hidden)
    assert follow_for(head, follower, route, 1.2)[-1] <= 60


def test_it_stays_on_its_target_when_a_larger_one_appears_and_while_its_own_is_hidden(head, controller):
    route = world.to_and_fro(40, 5, start_s=head.time_s)
    head.sim.world.things = things = [world.ball(route)]
    follower = Follower(controller, FollowPlan("green"), Takeover())
    follow_for(head, follower, route, 0.5)
    things.append(world.ball(world.fixed(10, 12), width_deg=8))
    assert follow_for(head, follower, route, 2).max() <= 60
    del things[0]
    moves = head.sim.moves
    follow_for(head, follower, route, 1)
    assert head.sim.moves == moves


def test_a_still_target_costs_one_move(head, controller):
    head.sim.world.things = [world.ball(route := world.fixed(-15, 9), colour=(30, 30, 220))]
    head.sim.world.panorama = np.repeat(head.sim.world.panorama[..., :1], 3, axis=2)
    assert follow_for(head, Follower(controller, FollowPlan("red"), Takeover()), route, 2)[-1] < 3
    assert head.sim.moves == 1


def test_motion_draws_the_eye_but_its_own_the_light_and_a_clock_do_not(head, controller):
    head.sim.rig = dataclasses.replace(head.sim.rig, clock=True, exposure_swing=0.2)
    follower, route = Follower(controller, FollowPlan("motion"), Takeover()), world.fixed(15, -8)
    follow_for(head, follower, route, 1.2)
    head.sim.light = 0.6
    follow_for(head, follower, route, 0.5)
    assert head.sim.moves == 0
    head.sim.world.things = [world.ball(route)]
    assert follow_for(head, follower, route, 2.5)[-1] < 20
    assert head.sim.moves == 1


def test_it_goes_home_once_when_told_to(head, controller):
    head.sim.world.things = [world.ball(route := world.fixed(20, 10))]
    follower = Follower(controller, FollowPlan("green", (0.0, 0.0)), Takeover())
    follow_for(head, follower, route, 0.6)
    head.sim.world.things = []
    follow_for(head, follower, route, 4)
    assert (head.sim.moves, head.sim.motor_deg.tolist()) == (2, [0, 0])


def test_it_does_not_grind_against_an_end_stop(head, controller):
    head.sim.rig = dataclasses.replace(head.sim.rig, travel_deg=(5, 45))
    head.sim.world.things = [world.ball(route := world.fixed(20, 0))]
    follow_for(head, Follower(controller, FollowPlan("green"), Takeover()), route, 4)
    assert 2 <= head.sim.moves <= 3


def test_a_frozen_picture_does_not_walk_the_head_away(head, controller):
    head.sim.world.things = [world.ball(route := world.fixed(12, 0))]
    head.sim.jpeg()
    head.sim.frozen, follower = True, Follower(controller, FollowPlan("green"), Takeover())
    follow_for(head, follower, route, 5)
    assert head.sim.moves == 1
    head.sim.frozen = False
    head.sim.world.things = [world.ball(route := world.fixed(20, 5))]
    assert follow_for(head, follower, route, 2)[-1] < 20


def test_a_move_between_two_spells_of_following_is_not_taken_for_motion(head, controller):
    head.sim.world = world.load("blank")
    route = head.sim.world.things[0].route
    follow_for(head, Follower(controller, FollowPlan("motion"), Takeover()), route, 0.3)
    look(controller, Look(x=200, y=240))
    follow_for(head, Follower(controller, FollowPlan("motion"), Takeover()), route, 0.5)
    assert head.sim.moves == 1


def test_the_papers_learner_goes_back_for_a_target_that_its_own_move_lost(head):
    controller = SaccadeController(head, PaperMap(seed=1))
    make_ready(controller)
    head.sim.world.things = [world.ball(route := world.fixed(27, 18))]
    follower, unseen_ticks = Follower(controller, FollowPlan("green"), Takeover()), 0
    for _ in range(5):
        follow_for(head, follower, route, 0.01)
        unseen_ticks += follower.target is None
    assert unseen_ticks == 0


def test_someone_who_fills_the_view_is_kept_up_with_and_teaches_the_map_nothing(head, controller):
    head.fps, route = 8, world.to_and_fro(30, 6, start_s=head.time_s)
    head.sim.world.things = [world.passer_by(route, 70), world.ball(route)]
    assert (
        np.mean(follow_for(head, Follower(controller, FollowPlan("green"), Takeover()), route, 4.5) <= 60)
        >= 0.9
    )
    assert (controller.map.previous, len(controller.map.belief.pairs)) == (None, 6)


def test_a_turn_by_somebody_else_pauses_following_for_ten_seconds(head, controller):
    route, follower = world.fixed(0, 0), Follower(controller, FollowPlan("green"), takeover := Takeover())
    head.sim.world.things, head.fps = [world.ball(route)], 4
    follow_for(head, follower, route, 0.5)
    head.sim.go((12, 0))
    assert follow_for(head, follower, route, 9)[-1] > 100
    assert takeover.paused
    assert follow_for(head, follower, route, 4)[-1] < 20
