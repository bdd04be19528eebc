"""A table's rows once they are read, and the checks that name the cell at fault."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oculo_analysis.readers.tabular.table import Table


@dataclass
class Rows:
    table: Table
    columns: Mapping[str, int]
    data: pd.DataFrame
    """The columns under our names, indexed by line."""

    def header(self, name: str) -> str:
        return self.table.headers[self.columns[name]]

    def refuse(self, name: str, wrong: "pd.Series[bool]", problem: str) -> None:
        """Raises OculoError at the first of the rows marked wrong, if any is."""
        if wrong.any():
            raise self.table.fault(wrong.index[int(wrong.argmax())], self.columns[name], problem)

    def need_values(self, *names: str) -> None:
        for name in names:
            if name in self.columns:
                cells = self.data[name]
                self.refuse(
                    name, cells.isna() | (cells == ""), "the value is missing. Fill it in, or remove the row"
                )

    def translate(self, name: str, words: Mapping[str, str]) -> None:
        """Replaces a column's words, in any letter case, and refuses others."""
        if name in self.data:
            cells = self.data[name]
            meanings = sorted(set(words.values()))
            for word in cells.unique():
                if word.casefold() not in words:
                    self.refuse(
                        name, cells == word, f"{word!r} is none of {', '.join(filter(None, meanings))}"
                    )
            codes = [meanings.index(words.get(word.casefold(), meanings[0])) for word in cells.cat.categories]
            self.data[name] = pd.Categorical.from_codes(
                np.array(codes, np.int8)[cells.cat.codes], pd.Index(meanings)
            )
