"""What the user should be told of the reading: the choices made for them, and what is left out."""

from collections import Counter

from oculo_analysis.formatting import listed

WITHOUT_POSITION, TOO_EARLY = "without a position", "started before the stimulus appeared"


class ReadingLog:
    def __init__(self) -> None:
        self._notes: dict[str, dict[str, None]] = {}
        self.dropped: Counter[tuple[str, str]] = Counter()
        """Fixations, by participant and reason."""

    def note(self, sentence: str, subject: object = "") -> None:
        """Says something of a file or participant. Subjects that get the same sentence share one note."""
        self._notes.setdefault(sentence, {})[str(subject)] = None

    def include(self, other: "ReadingLog") -> None:
        for sentence, subjects in other._notes.items():
            self._notes.setdefault(sentence, {}).update(subjects)
        self.dropped.update(other.dropped)

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{sentence} ({listed(subjects)})." if any(subjects) else f"{sentence}."
            for sentence, subjects in self._notes.items()
        )
