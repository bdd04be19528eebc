"""Many files as one study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.options.reading import ReadOptions, gaze_files

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Gaze:
    """A study's fixations, and an account of how they were read."""

    fixations: pd.DataFrame
    notes: tuple[str, ...]
    dropped: pd.DataFrame
    files: pd.DataFrame


def read_study(
    sources: Sequence[Path] | pd.DataFrame,
    options: ReadOptions | None = None,
    design: Path | pd.DataFrame | None = None,
    progress: Progress | None = None,
) -> Gaze:
    """Reads plain gaze files."""
    if design is not None:
        raise NotImplementedError("design tables")
    text = dict.fromkeys(["participant", "trial", "stimulus", "phase", "group"], "str")
    paths = [] if isinstance(sources, pd.DataFrame) else gaze_files(sources)
    if isinstance(sources, pd.DataFrame):
        table = sources.astype({name: "str" for name in text if name in sources})
    else:
        table = pd.concat([pd.read_csv(path, dtype="str") for path in paths], ignore_index=True)
    table = table.astype({name: float for name in ["x", "y", "duration_ms", "onset_ms"] if name in table})
    defaults = {"phase": "habituation", "group": "", "shown_width": np.nan, "shown_height": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    if "onset_ms" not in table:
        table["onset_ms"] = table.groupby(["participant", "trial"]).duration_ms.cumsum() - table.duration_ms
    table["order"] = table.groupby("participant").trial.transform(lambda t: t.factorize()[0] + 1).astype(int)
    table = table[table.phase != "skip"].sort_values(["participant", "order", "onset_ms"], ignore_index=True)
    return Gaze(
        table,
        ("Trials are in order of first appearance.",),
        pd.DataFrame(columns=["participant", "reason", "fixations"]),
        pd.DataFrame({"path": [str(path) for path in paths], "kind": "plain table"}),
    )
