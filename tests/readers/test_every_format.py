"""One study, written in every format, reads back the same or is refused with the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.pipeline.prepare import prepare
from tests.readers.writers import STIMULUS, WRITERS, simulated_study

PICTURES = {f"s{n}.png": np.zeros(STIMULUS[::-1], np.uint8) for n in (1, 2, 3)}


def design_for(study, names_stimuli=False, cuts=False):
    if names_stimuli:
        return pd.DataFrame({"participant": [""], "position": "centre"})
    trials = study[::4].assign(position="centre", end_ms=study.start_ms + 1600)
    return trials[["trial", "stimulus", "position", *["start_ms", "end_ms"] * cuts]]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_it_reads_back_the_same_or_is_refused_with_the_cause(tmp_path_factory, name, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp(name)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    study = simulated_study(random, clock_ms=pick(1000, 86_400_000, 1_700_000_000_000))
    options = WRITERS[name](study, folder, pick) | {"screen": "1280x1024"}
    design = design_for(study, options.pop("names_stimuli", False), options.pop("cuts", False))
    # Nothing in the positions tells the bottom left from the top left.
    forgotten = pick(None, pick("units", "screen", "origin" if options.get("origin") == "centre" else None))
    options.pop(forgotten, None)
    try:
        found = prepare([folder], PICTURES, design, AnalysisOptions.of(**options)).fixations
    except OculoError as error:
        assert f"--{forgotten}" in str(error)  # noqa: PT017
        return
    assert found.stimulus.tolist() == study.stimulus.tolist()
    np.testing.assert_allclose(found[["x", "y"]], study[["x", "y"]], atol=1.5)
    sampled = len(set(found.duration_ms)) > 1 or found.duration_ms[0] != study.duration_ms[0]
    times = ["onset_ms", "duration_ms"]
    np.testing.assert_allclose(found[times], study[times], atol=60 if sampled else 0.01)
