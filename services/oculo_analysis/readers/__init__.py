"""From eye trackers' exports to fixations.

`formats` reads each kind of file into trials, `collection` names, cuts and orders them and finds fixations in
raw samples, and `study` and `tables` give the result as DataFrames.
"""

from oculo_analysis.readers.model import Progress
from oculo_analysis.readers.spreadsheet import to_csv
from oculo_analysis.readers.study import Gaze, read_study
from oculo_analysis.readers.tables import draft_design, list_fixations

__all__ = ["Gaze", "Progress", "draft_design", "list_fixations", "read_study", "to_csv"]
