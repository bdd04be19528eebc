"""The routes of a head's map."""

from typing import Annotated

from fastapi import Query, Request, Response

from oculo.messages.learner import MAX_MAP_BYTES, FieldMap, MapFormat
from oculo_console.commands import Dispatch
from oculo_console.heads import TheHead, reads
from oculo_console.routing import api_router, body_limit

MEDIA_TYPES = {"oculo": "application/json", "opencv": "application/yaml", "ros": "application/yaml"}

router = api_router("Map", "/heads/{head}/map")


@router.get(
    "", response_class=Response, responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}
)
async def export_map(
    head: TheHead,
    kind: Annotated[MapFormat, Query(alias="as")] = "oculo",
    earlier: Annotated[int, Query(ge=0, le=1000, description="1 is the last map replaced, and so on.")] = 0,
) -> Response:
    """The map's file, or its lens as OpenCV's or ROS's calibration file."""
    return Response(await reads.run(lambda: head.export_map(earlier, kind)), media_type=MEDIA_TYPES[kind])


@router.put(
    "",
    status_code=204,
    openapi_extra=body_limit(MAX_MAP_BYTES)
    | {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}},
)
async def import_map(head: TheHead, dispatch: Dispatch, request: Request) -> None:
    """Uses the map's file that is the body, and keeps the map that it replaces."""
    text = (await request.body()).decode("utf-8-sig", errors="replace")
    await dispatch(lambda: head.import_map(text))


@router.post("/reset", status_code=204)
async def reset_map(head: TheHead, dispatch: Dispatch) -> None:
    """Starts from a blank map, and keeps the one that it replaces."""
    await dispatch(head.reset_map)


@router.get("/fields")
async def fields(head: TheHead) -> FieldMap:
    """Each field of the sensory layer, with the move that it is linked to."""
    return await reads.run(head.fields)
