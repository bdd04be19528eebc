"""A simulated head whose truth the test can read, with the learning side around it."""

import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from oculo import store
from oculo_sim import device
from tests.harness.system import OCULO, environment
from tests.harness.waiting import until

LEARNING_SIDE = ["broker", "camera", "motor", "learner"]
FOVEA_PX = 20
MAP = (Path(__file__).parents[1] / "releases/0.1.0/map.json").read_text()
MAP_KEY = store.head_key("default", "map:scene")


def simulator():
    return device.serving(device.named_head("level", "generated"))


def urls(simulated):
    return {"camera": simulated.camera_url, "motor": simulated.motor_url}


def looks_true(client, head):
    """Whether a look brings its point to the centre, by the simulator's ground truth."""
    point = (400, 200) if head.motor_deg[0] < 0 else (240, 280)
    direction = head.direction_of(point)
    return client.look(*point).fixated and head.miss_px(direction) < FOVEA_PX


def until_idle(client):
    until(lambda: (status := client.status()).ready and status.activity == "idle", 60, "an idle, ready head")


@contextmanager
def process(command, **options):
    with subprocess.Popen(command, **options) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def small_disk(folder):
    """Mounts one of 1 MB and 64 files. Needs root."""
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=64", "none", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    """Takes up the rest of a small disk, with the file that it gives."""
    with suppress(OSError):
        (folder / "ballast").write_bytes(bytes(2**21))
    return folder / "ballast"


def served(name, home, **variables):
    return process([*OCULO, "serve", name], env=environment(home, **variables))
