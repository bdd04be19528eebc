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
SERIES = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, SKY, INK, GREY = SERIES[0], SERIES[5], "#1c2430", "#9aa3af"

WIDE_IN, NARROW_IN = 3.3, 1.65
"""Each chart is a picture of its own, about as wide as a phone or half of that, so its text stays legible."""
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


def chart(width_in: float = WIDE_IN, height_in: float = 2.4, legend_rows: int = 0) -> Axes:
    """Margins are fixed, because a layout engine draws every figure twice more."""
    left_in, below_in, above_in = 0.76 if width_in == WIDE_IN else 0.52, 0.45, 0.28 + 0.17 * legend_rows
    height_in += 0.17 * legend_rows
    inner = (width_in - left_in - 0.08) / width_in, (height_in - below_in - above_in) / height_in
    axes = Figure((width_in, height_in)).add_axes((left_in / width_in, below_in / height_in, *inner))
    axes.locator_params(nbins=5)
    return axes


def legend(axes: Axes) -> None:
    """Above the axes, where it covers nothing."""
    axes.figure.legend(loc="upper left", ncols=2, columnspacing=1, handlelength=1.6, borderaxespad=0.2)


def as_svg(axes: Axes) -> str:
    svg, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return data_url("image/svg+xml", svg.getvalue())


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
