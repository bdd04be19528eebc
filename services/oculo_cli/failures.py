"""Why a supervised process keeps failing, noted in the home for `oculo status` and `oculo doctor`."""

from contextlib import suppress
from pathlib import Path

from oculo.storage.files import write_private


class Failures:
    """A disk that refuses a note loses nothing, since the supervisor's log says the same."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "run" / "failures"

    def note(self, name: str, text: str) -> None:
        with suppress(OSError):
            write_private(self._folder / f"{name}.txt", text)

    def clear(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / f"{name}.txt").unlink()

    def read(self) -> dict[str, str]:
        """By the name of the process."""
        found = {}
        for path in sorted(self._folder.glob("*.txt")):
            with suppress(OSError):
                found[path.stem] = path.read_text("utf-8", errors="replace")
        return found
