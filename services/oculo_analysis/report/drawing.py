"""The figures' common look, and their way into the page as SVG that can be saved and edited."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7")
BLUE, SKY, INK, GREY = SERIES[0], "#56b4e9", "#1c2430", "#9aa3af"

_WIDTH_IN = 9.2
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "text.parse_math": False,  # A stimulus may be called $5_note.
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#5b6472",
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "oculo",
}
_one_at_a_time = threading.Lock()


@contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib's settings are global, so this keeps a notebook's out, and other threads too."""
    with _one_at_a_time, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
        yield


def panels(rows: int, columns: int, row_height_in: float) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, because a layout engine draws every figure twice more."""
    height_in, left_in, between_in, below_in, above_in = rows * row_height_in, 0.65, 0.72, 0.45, 0.3
    width_in = (_WIDTH_IN - 0.1 - left_in - between_in * (columns - 1)) / columns
    inner_in = row_height_in - below_in - above_in
    figure = Figure((_WIDTH_IN, height_in))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left_in / _WIDTH_IN,
        right=1 - 0.1 / _WIDTH_IN,
        bottom=below_in / height_in,
        top=1 - above_in / height_in,
        wspace=between_in / width_in,
        hspace=(below_in + above_in) / inner_in,
    )
    axes = [figure.add_subplot(grid[index]) for index in range(rows * columns)]
    for each in axes:
        each.locator_params(nbins=5)
    return figure, axes


def as_svg(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return data_url("image/svg+xml", svg.getvalue())


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
