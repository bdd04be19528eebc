import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo_cli.experiments import saccades
from oculo_learner.control.explore import explore
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps import grid
from oculo_learner.maps.observations import Stance
from oculo_learner.maps.paper import PaperMap, StoredPaperMap
from oculo_sim import presets, world
from tests.harness.virtual_head import VirtualHead, true_aim_deg

HOME = Stance.at((0, 0))


def paper(*links):
    return PaperMap(StoredPaperMap(reach=(100, 100), links=list(links)), seed=0)


def polar(distance_px, angle_deg):
    return distance_px * np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])


def linked(saccade_map):
    return dict(zip(saccade_map.sites, saccade_map.links(HOME).tolist(), strict=True))


def site(*point):
    return int(grid.nearest_sites(np.array(point, float)))


def test_the_grid_is_the_papers():
    assert len(grid.SITES) == 400
    assert grid.SITE_DISTANCE_PX[[0, -1]] == pytest.approx([19.995, 462.36], abs=0.01)
    assert grid.SITE_ANGLE_DEG[[0, 1, 20, 21, 40]].tolist() == [0, 18, 9, 27, 0]
    assert grid.SITE_RADIUS_PX[0] == pytest.approx(3.769, abs=0.001)


@given(st.floats(20, 400), st.floats(0, 360))
def test_every_stimulus_belongs_to_a_site_even_in_the_gaps(distance_px, angle_deg):
    point = polar(distance_px, angle_deg)
    assert grid.covering_site(point, [site(*point)]) == site(*point)


@pytest.mark.parametrize(
    ("distance_px", "angle_deg", "kind"),
    # The field is 60.9 px out, and reaches 11.5 px and 10.9° from there.
    [(61, 0, "C"), (61, 335, "B"), (82, 13, "B"), (61, 27, "A"), (83, 13, "A"), (61, 180, "A")],
)
def test_a_move_is_direct_from_the_nearest_field_or_spontaneous(distance_px, angle_deg, kind):
    plan = paper((40, 7, 8)).plan(polar(distance_px, angle_deg), HOME)
    assert plan.type == kind
    assert (plan.goal.tolist() == [7, 8]) == (kind != "A")


def test_each_vector_and_their_running_sum_make_a_field_and_motor_sums_go_on_out_of_view():
    saccade_map = paper()
    saccade_map.begin(np.array([200.0, 0.0]), HOME)
    saccade_map.landed(np.array([200.0, 100.0]), Stance.at((0, -10)))
    saccade_map.landed(None, Stance.at((90, 90)))
    saccade_map.landed(np.array([100.0, 100.0]), Stance.at((10, -10)))
    assert linked(saccade_map) == {site(0, -100): [0, -10], site(100, 0): [10, 0], site(100, -100): [10, -10]}


def test_a_fixation_earns_a_field_for_every_sighting_of_its_trial():
    saccade_map, path = paper(), np.array([(200.0, 0), (0, 150), (-120, -90), (60, -200), (0, 0)])
    saccade_map.begin(path[0], HOME)
    for stimulus in path[1:]:
        assert site(0, 150) not in saccade_map.sites
        saccade_map.landed(stimulus, Stance.at((path[0] - stimulus) / 10))
    assert [linked(saccade_map)[site(*point)] for point in path[:-1]] == (path[:-1] / 10).tolist()


def test_a_field_is_overwritten_after_a_corrective_saccade_only():
    saccade_map = paper((here := site(200, 0), 15, 0))
    saccade_map.begin(grid.SITES[here], HOME)
    saccade_map.landed(np.array([5.0, 0.0]), Stance.at((16, 0)))
    assert linked(saccade_map) == {here: [15, 0]}
    saccade_map.begin(grid.SITES[here], HOME)
    saccade_map.landed(np.array([60.0, 0.0]), Stance.at((15, 0)))
    saccade_map.landed(np.array([1.0, 0.0]), Stance.at((21, 0)))
    assert linked(saccade_map)[here] == [21, 0]


def test_a_map_as_the_first_release_stored_it_opens():
    text = '{"learner":"paper","reach":[360.0,360.0],"links":[[40,7.0,8.0]],"misses_px":[12.5]}'
    saccade_map = PaperMap(StoredPaperMap.model_validate_json(text))
    assert saccade_map.plan(grid.SITES[40], HOME).goal.tolist() == [7, 8]
    assert saccade_map.stored().model_dump_json() == text


def test_links_are_read_in_reverse():
    after = paper((40, 7, 8), (90, -30, 0)).predict(grid.SITES[[40]], HOME, Stance.at((6, 8)))
    assert after.tolist() == [[0, 0]]


def test_the_papers_experiment_goes_through_three_stages_and_saccades_per_fixation_fall():
    runs = [saccades.run(seed) for seed in range(3)]
    types = np.array([[move.type for move in run.moves] for run in runs])
    assert np.mean(types[:, :30] == "A") > 0.6
    assert np.mean(types[:, 30:90] == "B") > 0.3
    assert np.mean(types[:, 90:200] == "A") < 0.1
    assert np.mean(types[:, 200:] == "C") > 0.8
    trials = [list(map(len, run.trials)) for run in runs]
    assert np.mean([counts[-20:] for counts in trials]) < np.mean([counts[:3] for counts in trials]) / 2


@pytest.mark.parametrize("textured", [True, False])
def test_it_grows_true_fields_from_pictures(panorama, textured):
    rig = presets.preset("mirrored")
    controller = SaccadeController(
        VirtualHead(rig, world.World(panorama) if textured else world.load("blank")), PaperMap(seed=1)
    )
    learned = explore(controller, 24, "green")
    assert (learned.moves, learned.note) == (24, "")
    assert learned.fields >= 6
    targets = rig.rays(grid.SITES[controller.map.sites] + rig.centre) @ rig.orientation((0, 0)).T
    off_deg = controller.map.links(HOME) / rig.steps_per_degree - [
        true_aim_deg(rig, np.zeros(2), t) for t in targets
    ]
    assert np.median(np.linalg.norm(off_deg, axis=1)) < 3
