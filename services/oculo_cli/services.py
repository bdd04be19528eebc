"""The table of services."""

import importlib
from collections.abc import Callable
from contextlib import nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from oculo.errors import Code, OculoError, needs_extra

if TYPE_CHECKING:
    from oculo.settings import Settings


class Entry(NamedTuple):
    module: str
    """Has `serve(settings)`."""
    extra: str | None = None


SERVICES = {
    "broker": Entry("oculo_broker.service"),
    "camera": Entry("oculo_camera.service"),
    "motor": Entry("oculo_motor.service"),
    "learner": Entry("oculo_learner.service"),
    "console": Entry("oculo_console.service"),
    "onvif": Entry("oculo_onvif.service"),
    "analysis": Entry("oculo_analysis.jobs.service", "analysis"),
    "worker": Entry("oculo_analysis.jobs.worker", "analysis"),
}


def wanted(settings: "Settings") -> list[str]:
    """Those that `oculo up` runs."""
    installed = [name for name, entry in SERVICES.items() if not entry.extra or find_spec("dramatiq")]
    return [name for name in installed if name != "onvif" or settings.onvif_listen]


def find(name: str) -> Callable[["Settings"], None]:
    if not (entry := SERVICES.get(name)):
        raise OculoError(f"There is no service '{name}'. Choose from: {', '.join(SERVICES)}.", Code.INVALID)
    with needs_extra(entry.extra) if entry.extra else nullcontext():
        serve: Callable[[Settings], None] = importlib.import_module(entry.module).serve
    return serve
