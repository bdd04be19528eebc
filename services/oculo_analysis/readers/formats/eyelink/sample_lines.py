"""The samples in an ASC file, which say how well the eyes were tracked."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oculo_analysis.readers.formats.samples import tracking_from
from oculo_analysis.readers.trials import Array, Tracking

NO_POSITION = (".", "1e+08", "100000000.0")


def track(text: str, eyes: Sequence[str]) -> dict[str, Tracking]:
    """Each sample's line holds its time, and then x, y and pupil for each eye. Raises ValueError."""
    lines = pc.split_pattern(pa.array([text]), "\n").flatten()
    lines = lines.filter(pc.ascii_is_decimal(pc.utf8_slice_codeunits(lines, 0, 1)))
    words = pc.ascii_split_whitespace(lines, max_splits=3 * len(eyes))
    words = words.filter(pc.greater(pc.list_value_length(words), 3 * len(eyes)))

    def column(place: int) -> Array:
        cells = pc.replace_substring(pc.list_element(words, place), ",", ".")
        return np.asarray(
            pc.cast(pc.if_else(pc.is_in(cells, pa.array(NO_POSITION)), None, cells), pa.float64())
        )

    if not len(words):
        return {}
    time_ms = column(0)
    return {eye: tracking_from(time_ms, column(3 * i + 1), column(3 * i + 2)) for i, eye in enumerate(eyes)}
