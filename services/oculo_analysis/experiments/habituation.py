"""The procedure of Schlesinger, Johnson and Amso (2014), section II, on simulated infants.

The real infants' data are not public. These infants lose interest and narrow their gaze because they are
written to, so their tables show that the procedure runs, and are no evidence about infants.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.options.analysis import AnalysisOptions
from oculo.storage.results import replace_together
from oculo_analysis.features.measures import habituated_at
from oculo_analysis.pipeline.conclude import Result
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.pipeline.run import finish
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers import to_csv
from oculo_analysis.stimuli import rods

INFANTS = 12
LONGEST_TRIAL_MS = 60_000
LOOK_AWAY_MS = 2_000
MOST_HABITUATION_TRIALS = 12
GAZE_FILE = "simulated_fixations.csv"

_SACCADE_MS = 40
_SIZE = np.array([rods.WIDTH, rods.HEIGHT])
_NOTE = (
    "The infants are simulated. They lose interest and narrow their gaze because they are written to, so "
    "these results show the procedure at work, and are no evidence about real infants."
)


@dataclass(frozen=True)
class Infant:
    """One simulated infant's traits."""

    attention_s: float
    """How long it would look at something wholly new."""
    retention: float
    """The share of its interest that survives each trial."""
    rod_bias: float
    """How much of its gaze goes to the rod. The more, the more it takes the rod to be one object."""

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Infant":
        return cls(
            random.lognormal(math.log(21), 0.45), random.uniform(0.68, 0.85), random.uniform(0.25, 0.75)
        )

    def novelty(self, display: str) -> float:
        """An infant who saw one rod behind the box finds the broken rod new, and the other way round."""
        return 0.8 * (self.rod_bias if display == rods.BROKEN else 1 - self.rod_bias)

    def watch(
        self, interest: float, random: np.random.Generator
    ) -> Iterator[tuple[float, float, float, float]]:
        """One trial's fixations: onset_ms, duration_ms, x and y. `interest` is 1 for a new display."""
        patience_ms = 1000 * self.attention_s * max(interest, 0.12) * random.lognormal(0, 0.25)
        point, now_ms = _SIZE / 2 + random.normal(0, 15, 2), 0.0  # An attention-getter held the centre.
        while now_ms < LONGEST_TRIAL_MS:
            duration_ms = min(100 + random.gamma(3, 70 + 20 * interest), LONGEST_TRIAL_MS - now_ms)
            yield round(now_ms), math.floor(duration_ms), round(point[0], 1), round(point[1], 1)
            now_ms += math.floor(duration_ms) + _SACCADE_MS
            if random.random() < (0.6 if now_ms > patience_ms else 0.03):
                away_ms = random.exponential(6000 if now_ms > patience_ms else 450)
                if away_ms >= LOOK_AWAY_MS - _SACCADE_MS:
                    return
                now_ms += round(away_ms)
            point = self._next_point(point, now_ms, interest, random)

    def _next_point(
        self, point: np.ndarray, now_ms: float, interest: float, random: np.random.Generator
    ) -> np.ndarray:
        """It lingers, follows the nearer end of the rod, or explores as widely as it is interested."""
        choice = random.random()
        if choice < 0.55 - 0.3 * interest:
            target = point
        elif random.random() < self.rod_bias:
            end = np.sign(rods.HEIGHT / 2 - point[1]) * (1 if random.random() < 0.8 else -1)
            middle = np.array([rods.rod_x(now_ms), rods.HEIGHT / 2])
            target = middle + end * random.uniform(0.35, 0.8) * rods.ROD_END_PX
        else:
            target = _SIZE / 2 + random.normal(0, 0.5 + 0.5 * interest, 2) * (90, 60)
        return np.asarray(target + random.normal(0, 12, 2))


def simulate(infants: int = INFANTS, seed: int = 0) -> pd.DataFrame:
    """Simulated fixations on the built-in rod displays, in the layout of the plain gaze file."""
    rows = [
        (f"simulated-{number:02}", trial, phase, display, *fixation)
        for number in range(1, infants + 1)
        for trial, (phase, display, fixations) in enumerate(
            _session(np.random.default_rng([seed, number])), 1
        )
        for fixation in fixations
    ]
    columns = ["participant", "trial", "phase", "stimulus", "onset_ms", "duration_ms", "x", "y"]
    return pd.DataFrame(rows, columns=columns)


def _session(
    random: np.random.Generator,
) -> Iterator[tuple[str, str, list[tuple[float, float, float, float]]]]:
    """Habituation to criterion, then each test display twice, in random order."""
    infant = Infant.drawn(random)
    looking_s: list[float] = []
    while not habituated_at(looking_s) and len(looking_s) < MOST_HABITUATION_TRIALS:
        fixations = list(infant.watch(infant.retention ** len(looking_s), random))
        on_display = [
            ms for _, ms, x, y in fixations if 0 <= x + 0.5 < rods.WIDTH and 0 <= y + 0.5 < rods.HEIGHT
        ]
        looking_s.append(sum(on_display) / 1000)
        yield "habituation", rods.OCCLUDED, fixations
    for display in random.permutation([rods.COMPLETE, rods.BROKEN] * 2).tolist():
        yield "test", display, list(infant.watch(infant.novelty(display), random))


def reproduce(
    out: Path,
    options: AnalysisOptions | None = None,
    device: str = "auto",
    workers: int | None = None,
    progress: Progress = quietly,
) -> Result:
    """Analyses 12 simulated infants into `out`, and leaves their fixations there as a plain gaze file."""
    options = options or AnalysisOptions()
    fixations = simulate(seed=options.seed)
    study = prepare(fixations, None, None, options, progress)
    result = finish(
        replace(
            study,
            subject="simulated",
            title=options.title or "Simulated infants",
            notes=[_NOTE, *study.notes],
        ),
        out,
        device,
        workers,
        progress,
    )
    replace_together(out, {GAZE_FILE: to_csv(fixations).encode()})
    return result
