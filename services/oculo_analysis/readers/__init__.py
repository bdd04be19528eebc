"""From eye trackers' exports to fixations. A file passes through these layers, in this order:

1. `tabular`: its bytes become a table's cells.
2. `formats`: those become `RecordedTrial`s, which hold what the file says and no more.
3. `design`: the design table cuts and labels them, which gives `Trial`s.
4. `study` and `listings`: the trials' fixations become DataFrames.
"""

from oculo_analysis.readers.listings import draft_design, list_fixations
from oculo_analysis.readers.study import GazeData, read_study
from oculo_analysis.readers.tabular.spreadsheet import to_csv

__all__ = ["GazeData", "draft_design", "list_fixations", "read_study", "to_csv"]
