"""From eye trackers' exports to fixations."""

from oculo_analysis.readers.spreadsheet import to_csv
from oculo_analysis.readers.study import Gaze, Progress, read_study

__all__ = ["Gaze", "Progress", "read_study", "to_csv"]
