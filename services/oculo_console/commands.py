"""The routes that drive a head. Each answers when the head has finished."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request
from pydantic import Field, WithJsonSchema

from oculo.errors import Code, OculoError
from oculo.messages import learner
from oculo.messages.base import Name
from oculo.messages.camera import DetectorName
from oculo.messages.motor import Share
from oculo_console.heads import TheHead
from oculo_console.routing import CLOCK_HEADER, Body, Lane, T, api_router

FRESH_S = 3.0
"""How long a command may take from the picture or status that prompted it back to the console."""
MAX_COMMANDS, MAX_STOPS = 32, 64
"""In progress at once."""

ViewName = Annotated[learner.PresetName, WithJsonSchema({"type": "string", "minLength": 1, "maxLength": 64})]
"""Described without its pattern, whose Unicode classes many OpenAPI tools can't read."""

router = api_router("Driving", "/heads/{head}")
_driving, _ending, _stopping = Lane(MAX_COMMANDS), Lane(MAX_COMMANDS), Lane(MAX_STOPS)


class LookRequest(Body):
    x: float
    y: float
    frame: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """The number of the frame that the point was found in; by default, the newest."""
    box: tuple[learner.BoxSide, learner.BoxSide] | None = None
    """A width and a height in pixels, around the point, that should then fill the view."""


class ZoomRequest(Body):
    factor: Annotated[float, Field(ge=1, le=1000)]
    """The magnification, where 1 is the widest."""


class MoveRequest(Body):
    pan: learner.Degrees = 0
    """Degrees rightwards in the picture."""
    tilt: learner.Degrees = 0
    """Degrees upwards in the picture."""
    to: bool = False
    """Counts from home, and not from here."""


class ShiftRequest(Body):
    x: Share = 0
    """Rightwards, where 1 brings the picture's edge to its centre."""
    y: Share = 0
    """Upwards, likewise."""
    zoom: Share = 0
    """Inwards, as a share of the lens's range."""


class JogRequest(Body):
    """Shares of the top speed: rightwards, upwards and inwards."""

    pan: Share = 0
    tilt: Share = 0
    zoom: Share = 0


class NamedPreset(Body):
    name: ViewName


class LearnRequest(Body):
    moves: Annotated[int, Field(ge=1, le=2000)] | None = None
    """The most motor commands to spend."""
    target: DetectorName = "green"
    """What to learn from where the scene has no texture."""


class FollowRequest(Body):
    detector: DetectorName | None
    """Such as "person" or "tag:7". "off" or null ends following."""
    shot: learner.Shot = "keep"
    at: learner.Pixel | None = None
    """Which of several to follow. By default, the most prominent."""
    style: learner.FollowStyle | None = None
    """By default smooth, where the head and the detector allow that."""
    within: tuple[ViewName, ViewName] | None = None
    """Two presets, at opposite corners of what the head may point at."""
    lost: learner.WhenLost = "hold"
    always: bool = False
    """Whether the order stands however long the head is away."""


@dataclass
class _Dispatch:
    """Runs a command, unless it was held up on its way: it must not move the head later, or undo a stop."""

    stopped_s: float
    echo_s: float | None

    async def __call__(self, command: Callable[[], T], ends_motion: bool = False) -> T:
        if ends_motion:
            return await _ending.run(command)
        if self.echo_s is not None:
            if not 0 <= time.monotonic() - self.echo_s <= FRESH_S:
                raise OculoError("The command came too late, so nothing moved. Try again.", Code.EXPIRED)
            if self.echo_s < self.stopped_s:
                raise OculoError("The head has just been stopped, so nothing moved.", Code.STOPPED)
        return await _driving.run(command)


async def _dispatch(
    head: Name,
    request: Request,
    echo_s: Annotated[
        float | None,
        Header(alias=CLOCK_HEADER, description=f"Echoed from a reply of the last {FRESH_S:g} s."),
    ] = None,
) -> _Dispatch:
    return _Dispatch(request.app.state.stopped_s.get(head, -math.inf), echo_s)


Dispatch = Annotated[_Dispatch, Depends(_dispatch)]


@router.post("/look")
async def look(head: TheHead, dispatch: Dispatch, body: LookRequest) -> learner.Looked:
    """Centres a pixel. With a `box`, it also zooms until that fills the view."""
    return await dispatch(lambda: head.look(**dict(body)))


@router.post("/zoom")
async def zoom(head: TheHead, dispatch: Dispatch, body: ZoomRequest) -> learner.Arrived:
    """Sets the magnification."""
    return await dispatch(lambda: head.zoom(body.factor))


@router.post("/move")
async def move(head: TheHead, dispatch: Dispatch, body: MoveRequest) -> learner.Arrived:
    """Turns by so many degrees."""
    return await dispatch(lambda: head.move(**dict(body)))


@router.post("/shift")
async def shift(head: TheHead, dispatch: Dispatch, body: ShiftRequest) -> learner.Arrived:
    """Shifts the view by a share of the picture, so that a button's step suits every zoom."""
    return await dispatch(lambda: head.shift(**dict(body)))


@router.post("/jog", status_code=204)
async def jog(head: TheHead, dispatch: Dispatch, body: JogRequest) -> None:
    """Moves at a speed for one second, and answers at once. Another renews it, and all zeros ends it."""
    await dispatch(lambda: head.jog(**dict(body)), ends_motion=not (body.pan or body.tilt or body.zoom))


@router.post("/home")
async def home(head: TheHead, dispatch: Dispatch) -> learner.Arrived:
    """Goes to the preset `home`, or else to the motor's home, or else to where learning began."""
    return await dispatch(head.home)


@router.post("/presets/go")
async def go_to_preset(head: TheHead, dispatch: Dispatch, body: NamedPreset) -> learner.Arrived:
    """Goes to a saved view. Letter case does not matter."""
    return await dispatch(lambda: head.go_to_preset(body.name))


@router.post("/presets/save", status_code=204)
async def save_preset(head: TheHead, dispatch: Dispatch, body: NamedPreset) -> None:
    """Names the present view, zoom included. It replaces a preset of that name."""
    await dispatch(lambda: head.save_preset(body.name))


@router.post("/presets/delete", status_code=204)
async def delete_preset(head: TheHead, dispatch: Dispatch, body: NamedPreset) -> None:
    """Forgets a saved view."""
    await dispatch(lambda: head.delete_preset(body.name))


@router.post("/learn")
async def learn(head: TheHead, dispatch: Dispatch, body: LearnRequest | None = None) -> learner.Learned:
    """Explores until the map is good. It goes on if the caller hangs up."""
    return await dispatch(lambda: head.learn(**dict(body or LearnRequest())))


@router.post("/follow", status_code=204)
async def follow(head: TheHead, dispatch: Dispatch, body: FollowRequest) -> None:
    """Starts or ends following, and answers at once, unless the detector's weights must be fetched."""
    await dispatch(lambda: head.follow(**dict(body)), ends_motion=(body.detector or "off").lower() == "off")


@router.post("/cancel", status_code=204)
async def cancel(head: TheHead) -> None:
    """Ends the look, the jog or the learning in progress, after its current move. It needs no `resume`."""
    await _ending.run(head.cancel)


@router.post("/stop", status_code=204)
async def stop(head: TheHead, request: Request) -> None:
    """Stops the head, and keeps it stopped until `resume`. It succeeds only if the motor confirms."""
    request.app.state.stopped_s[head.name] = time.monotonic()
    await _stopping.run(head.stop)


@router.post("/resume", status_code=204)
async def resume(head: TheHead, dispatch: Dispatch) -> None:
    """Releases a stop. Nothing moves until it is told to."""
    await dispatch(head.resume)
