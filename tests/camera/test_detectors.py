import dataclasses

import cv2
import numpy as np
import pytest

from oculo.errors import OculoError
from oculo_camera import detectors
from oculo_camera.overlay import Overlay
from oculo_camera.picture import Picture
from oculo_sim import presets, world
from oculo_sim.rig import Rig, direction
from tests.harness.virtual_head import VirtualHead

HERE = world.fixed(-11, 6)


def seeing(*things, **rig):
    return VirtualHead(Rig(**rig), world.World(world.load("blank").panorama, list(things)))


def assert_finds(head, detector, place=(-11, 6)):
    [target] = head.frame(detector, None).targets
    assert (target.x, target.y) == pytest.approx(
        head.sim.pixel_of(direction(*place)), abs=0.003 * head.sim.rig.width
    )
    return target


@pytest.mark.parametrize(
    ("name", "bgr"),
    [
        ("green", (40, 190, 40)),
        ("RED", (30, 20, 200)),
        ("blue", (200, 70, 20)),
        ("colour:ff8000", (5, 100, 200)),
        ("#101010", (25, 25, 25)),
    ],
)
def test_a_colour_finds_its_blob_and_no_other(name, bgr):
    assert_finds(seeing(world.ball(HERE, bgr), world.ball(world.fixed(9, 0), (200, 40, 190))), name)


def test_positions_are_the_cameras_own_pixels_at_any_size():
    assert_finds(seeing(world.ball(HERE), width=1920, height=1080), "green")


def test_a_blob_that_the_edge_cuts_says_so():
    assert [
        target.whole for target in seeing(world.ball(world.fixed(30, 0))).frame("green", None).targets
    ] == [False]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("family", "label"), [(cv2.aruco.DICT_4X4_50, "4x4:7"), (cv2.aruco.DICT_APRILTAG_36h11, "36h11:7")]
)
def test_a_tag_is_found_by_its_id_even_in_a_mirror(family, label, mirror):
    head = seeing(world.tag(HERE, 7, family, 12), world.tag(world.fixed(12, 0), 8, family, 12), mirror=mirror)
    assert assert_finds(head, "tag:7").label == label


def test_a_thing_that_jumps_is_found_where_it_now_is():
    head = seeing(world.ball(world.fixed(12, 0)))
    assert head.frame("motion", None).targets == []
    head.sim.world.things = [world.ball(HERE)]
    first = head.frame("motion", None).targets[0]
    assert (first.x, first.y) == pytest.approx(head.sim.pixel_of(direction(-11, 6)), abs=3)


def test_a_burnt_in_clock_is_told_from_the_scene_by_one_move():
    head = VirtualHead(dataclasses.replace(presets.preset("level"), clock=True), world.load("generated"))
    before = Picture.from_jpeg(head.frame(None, None).jpeg, 640, 480)
    head.move((120, 0))
    (overlay := Overlay()).learn(before, Picture.from_jpeg(head.settle(None).jpeg, 640, 480))
    assert all(overlay.covers(x / 640, 17 / 480) for x in range(20, 270, 10))
    assert not any(overlay.covers(x, y) for x in np.linspace(0, 1, 20) for y in np.linspace(0.2, 1, 20))


@pytest.mark.parametrize(
    ("name", "words"),
    [("grene", "Choose from: person, .*red"), ("colour:12", "RRGGBB"), ("tag:big", "families are")],
)
def test_a_mistyped_detector_is_explained(name, words):
    with pytest.raises(OculoError, match=words):
        detectors.create(name)


def test_the_guides_detector_plugs_in_through_its_entry_point(tmp_path, monkeypatch, manual, request):
    page = "following" if request.node.callspec.id == "0.1.0" else "detectors"
    (tmp_path / "torchlight.py").write_text(manual(page))
    (about := tmp_path / "torchlight-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: torchlight\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[oculo.detectors]\nbrightest = torchlight:Brightest\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert_finds(seeing(world.ball(HERE, (255, 255, 255), width_deg=1)), "brightest")


@pytest.mark.parametrize(("height_px", "count"), [(6, 0), (8, 0), (12, 1)])
def test_a_sliver_is_not_a_tag(height_px, count):
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), 7, 96)
    squashed = cv2.resize(marker, (36, height_px), interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(np.pad(squashed, 40, constant_values=255), cv2.COLOR_GRAY2BGR)
    boxes = [target.box for target in detectors.create("tag").detect(picture)]
    assert boxes == [pytest.approx((36, height_px), abs=2)] * count
