import numpy as np
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo_analysis import OculoError
from oculo_analysis.pipeline.robot import prepare_robot
from oculo_analysis.pipeline.run import finish
from tests.analysis.studies import robot_record

OPTIONS = AnalysisOptions.of(runs=1, epochs=2, hidden=4, controls=True)


def test_positions_span_the_range_visited_and_a_still_axis_is_in_the_middle():
    record = robot_record(45)
    (sequences,) = prepare_robot(record, OPTIONS).sequences.values()
    pan, tilt = sequences.positions.T
    assert (pan.min(), pan.max(), set(tilt)) == (0, 1, {0.5})
    assert np.argmax(pan) == np.argmax([fixation.pan for fixation in record.fixations])
    assert sequences.patches[7].tobytes() == record.fixations[7].patch


def test_trials_keep_their_numbers_and_pixel_measures_stay_empty():
    result = finish(prepare_robot(robot_record(41), OPTIONS), None)
    trials = result.trials
    assert trials[["trial", "fixations"]].values.tolist() == [["9", 20], ["10", 20], ["11", 1]]
    assert trials.looking_time_s.tolist() == pytest.approx([5, 5, np.nan], nan_ok=True)
    assert trials.residual_error.notna().tolist() == [True, True, False]
    assert trials[["salience", "revisit_rate", "dispersion_px", "gaze_shift_px"]].isna().all(axis=None)
    assert result.controls.control.tolist() == ["mean_patch", "shuffled", "no_context"]


@pytest.mark.parametrize("fixations", [0, 1])
def test_a_head_that_has_not_looked_around_is_told_to(fixations):
    with pytest.raises(OculoError, match="too few fixations"):
        prepare_robot(robot_record(fixations), OPTIONS)
