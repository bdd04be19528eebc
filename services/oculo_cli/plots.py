"""Pictures of a field map, and of how aim improves."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import MaxNLocator

from oculo.errors import Code, OculoError
from oculo.messages.learner import FieldMap
from oculo.storage.files import write_whole

MOST_NUMBERED_FIELDS = 160


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise OculoError(f"Can't draw to {path.name}. End its name in .png, .svg or .pdf.", Code.INVALID)
    figure.savefig(picture := io.BytesIO(), format=path.suffix[1:], dpi=110)
    write_whole(path, picture.getvalue())


def draw_picture_frame(axes: Axes, width: int, height: int, fovea_px: float) -> None:
    """Sets the axes to a picture's pixels, with its edge and its fovea."""
    axes.add_patch(Rectangle((0, 0), width, height, fill=False, color="0.3", linewidth=0.8))
    axes.add_patch(Circle((width / 2, height / 2), fovea_px, fill=False, color="crimson", zorder=3))
    margin = 0.15 * width
    axes.set(xlim=(-margin, width + margin), ylim=(height + margin, -margin), aspect="equal")
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)")


def plot_map(field_map: FieldMap, title: str = "") -> Figure:
    """The paper's two layers. A field and its motor values share a colour and, while legible, a number."""
    figure = Figure((11.5, 5), layout="constrained")
    sensory, motor = figure.subplots(1, 2)
    figure.suptitle(title or f"The map at {len(field_map.fields)} fields")
    draw_picture_frame(sensory, field_map.width, field_map.height, field_map.fovea_px)
    sensory.set_title("Sensory layer")
    motor.set(title="Motor layer", xlabel="pan (motor units)", ylabel="tilt (motor units)")
    motor.grid(color="0.92")
    motor.set_axisbelow(True)
    colours = []
    for number, field in enumerate(field_map.fields, 1):
        turn = np.arctan2(field.y - field_map.height / 2, field.x - field_map.width / 2) / (2 * np.pi) % 1
        colours.append(colour := colormaps["hsv"](turn)[:3])
        sensory.add_patch(
            Circle((field.x, field.y), field.radius_px, fc=(*colour, 0.1), ec=(*colour, 0.6), lw=0.6)
        )
        if len(field_map.fields) <= MOST_NUMBERED_FIELDS:
            motor.annotate(str(number), field.move, (3, 3), textcoords="offset points", size=6)
            if field.radius_px > field_map.fovea_px / 2:
                sensory.annotate(str(number), (field.x, field.y), size=6, ha="center", va="center")
    motor.scatter(*np.reshape([field.move for field in field_map.fields], (-1, 2)).T, s=12, c=colours or None)
    return figure


def plot_saccades_per_fixation(counts: Sequence[int], title: str) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.bar(range(1, len(counts) + 1), counts)
    axes.set(title=title, xlabel="fixation", ylabel="saccades")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure
