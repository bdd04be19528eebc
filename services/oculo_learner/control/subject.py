"""Stays on one subject among several, by motion and appearance. No clock and no picture.

Everyone in view has a track, since the best sign that a detection is not the subject is that it is someone
else. Costs are negative log-likelihoods. Distances are in radians, fixed in the world.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oculo.messages.camera import Target
from oculo_learner.vision.coordinates import Array

MOST_TRACKS = 24
LONG_LOSS_S = 4.0
"""After this, another subject may be taken."""
HIDDEN_S = 15.0
"""The same, for one who was picked, and who vanished in full view."""
FORGET_S = 3.0
SURE_HITS = 3

PLACE_ERROR = 0.02
"""As a share of the view, as the next two are."""
AGILITY = 0.12
FIRST_SPEED = 0.2
BOX_ERROR = 0.06
"""As a share of the box."""
SIZE_ERROR = 0.12
COAST_S = 2.0
"""How long an unseen walker is expected to keep going."""
STILL_REACH = 0.07
"""As a share of the view. What stays this near to where it was first seen has not moved."""

ALIKE = 12.0
"""The difference of colours at which one person and two are equally likely."""
COLOUR_WEIGHT = 0.6
STRANGER_COST = 7.0
"""Of taking a detection for someone new."""
DOUBT = 1.0
"""By how much the subject must be the likeliest owner of a detection."""
RETURN_COST = -1.0
"""The most unlikeness at which a newcomer is the lost subject."""
COLOUR_MEMORY = 20
"""In frames."""
MOST_UNLIKENESS = 5.0
"""Less than a stranger costs, so that nobody is lost for turning round."""
CUT_WEIGHT = 0.4
"""What size and colours count for, where the frame cuts a box."""


class Seen(NamedTuple):
    place: Array
    """The pan and tilt of its box's middle."""
    size: Array
    """Its box's width and height."""
    target: Target


class _Sighting:
    """Places are complex numbers, which are many times quicker than arrays of two."""

    def __init__(self, seen: Seen) -> None:
        self.seen, self.label, self.whole = seen, seen.target.label, seen.target.whole
        self.place = complex(*seen.place.tolist())
        self.width, self.height = (max(abs(side), 1e-6) for side in seen.size.tolist())
        self.colours = np.frombuffer(seen.target.appearance, np.uint8).astype(float)


class _Track:
    """A Kalman filter of place and velocity, whose two axes share their variances."""

    def __init__(self, sighting: _Sighting, time_s: float, view: float) -> None:
        self.place = self.origin = sighting.place
        self.velocity = 0j
        self.width, self.height = sighting.width, sighting.height
        self.colours, self.label = sighting.colours, sighting.label
        self.variances = self._noise(view), 0.0, (FIRST_SPEED * view) ** 2
        self.born_s = self.seen_s = time_s
        self.hits = 1
        self.strayed = 0
        self.whole = self.always_whole = sighting.whole
        self.sighting: _Sighting | None = sighting
        """In the latest frame."""

    @property
    def has_moved(self) -> bool:
        return self.strayed >= SURE_HITS

    def predict(self, time_s: float, step_s: float, view: float) -> None:
        self.sighting = None
        if time_s - self.seen_s > LONG_LOSS_S:
            return
        if time_s - self.seen_s < COAST_S:
            self.place += self.velocity * step_s
        place, both, speed = self.variances
        push = (AGILITY * view) ** 2 * step_s
        self.variances = (
            place + step_s * (2 * both + step_s * (speed + push / 3)),
            both + step_s * (speed + push / 2),
            speed + push,
        )

    def cost(self, sighting: _Sighting, view: float) -> float:
        if self.label or sighting.label:
            if self.label != sighting.label:
                return math.inf
            return min(abs(sighting.place - self.place), 1) - 100
        noise = self._noise(view)
        spread = self.variances[0] + noise
        cost = abs(sighting.place - self.place) ** 2 / (2 * spread) + math.log(spread / noise)
        return cost + self.unlikeness(sighting) if cost < 3 * STRANGER_COST else math.inf

    def unlikeness(self, other: "_Sighting | _Track") -> float:
        cost = min((math.log(other.height / self.height) / SIZE_ERROR) ** 2 / 2, 3.0)
        cost = min(cost + COLOUR_WEIGHT * (self.difference(other) - ALIKE), MOST_UNLIKENESS)
        return cost if self.whole and other.whole else CUT_WEIGHT * cost

    def difference(self, other: "_Sighting | _Track") -> float:
        if not len(self.colours) or len(self.colours) != len(other.colours):
            return ALIKE
        return float(np.abs(self.colours - other.colours).sum()) / len(self.colours)

    def correct(self, sighting: _Sighting, time_s: float, view: float, alone: bool) -> None:
        place, both, speed = self.variances
        spread = place + self._noise(view)
        surprise = sighting.place - self.place
        self.place += surprise * place / spread
        self.velocity += surprise * both / spread
        kept = 1 - place / spread
        self.variances = place * kept, both * kept, speed - both**2 / spread
        self.sighting, self.seen_s = sighting, time_s
        self.whole = sighting.whole
        self.hits += 1
        self.width += 0.3 * (sighting.width - self.width)
        self.height += 0.3 * (sighting.height - self.height)
        if alone and len(sighting.colours) == len(self.colours):
            self.colours = self.colours + (sighting.colours - self.colours) / min(self.hits, COLOUR_MEMORY)
        if not self.has_moved:
            # The middle of a box that the frame cuts shifts as the head turns.
            self.always_whole &= sighting.whole
            leeway = 0.25 * self.width if self.always_whole else 0.5 * max(self.width, self.height)
            far = abs(self.place - self.origin) > STILL_REACH * view + leeway
            self.strayed = self.strayed + 1 if far else 0

    def overlaps(self, sighting: _Sighting) -> bool:
        apart = sighting.place - self.place
        return abs(apart.real) < 0.4 * (self.width + sighting.width) and abs(apart.imag) < 0.4 * (
            self.height + sighting.height
        )

    def _noise(self, view: float) -> float:
        return (PLACE_ERROR * view) ** 2 + BOX_ERROR**2 * max(self.width, self.height) ** 2


class SubjectTracker:
    def __init__(self, near: Array | None = None) -> None:
        """Takes whoever is at `near`, or else the most prominent."""
        self.identity = 0
        """Changes whenever another subject is taken."""
        self._near = None if near is None else complex(*near.tolist())
        self._tracks: list[_Track] = []
        self._subject: _Track | None = None
        self._picked = False
        self._began_s: float | None = None
        self._time_s = -math.inf
        self._view = 1.0

    def update(
        self, time_s: float, seen: list[Seen], in_view: Callable[[Array], bool], view: float
    ) -> Seen | None:
        """The subject's detection in this frame, or None if it is not there or is in doubt.

        `view` is the picture's width in radians.
        """
        if self._began_s is None:
            self._began_s = self._time_s = time_s
        step_s, self._time_s = min(max(time_s - self._time_s, 0.0), LONG_LOSS_S), time_s
        sightings = [_Sighting(each) for each in seen[:MOST_TRACKS]]
        self._view = view
        for track in self._tracks:
            track.predict(time_s, step_s, self._view)
        in_doubt = self._assign(sightings)
        self._forget()
        self._choose(time_s - self._began_s, in_view)
        sighting = self._subject and self._subject.sighting
        return sighting.seen if sighting and not in_doubt else None

    def _assign(self, sightings: list[_Sighting]) -> bool:
        """Gives each sighting to a track, likeliest pair first. Says whether the subject's is in doubt."""
        costs = {(t, s): t.cost(s, self._view) for t in self._tracks for s in sightings}
        owners: dict[_Sighting, _Track] = {}
        for track, sighting in sorted(costs, key=costs.__getitem__):
            if costs[track, sighting] > STRANGER_COST:
                break
            if sighting not in owners and track not in owners.values():
                owners[sighting] = track
        in_doubt = False
        known = [track for track in self._tracks if track.hits >= SURE_HITS]
        for sighting in sightings:
            if (owner := owners.get(sighting)) is None:
                self._tracks.append(_Track(sighting, self._time_s, self._view))
                continue
            others = [track for track in known if track is not owner]
            rival = min((costs[t, sighting] for t in others if t not in owners.values()), default=math.inf)
            if rival - costs[owner, sighting] < DOUBT:
                in_doubt |= owner is self._subject
                continue
            owner.correct(sighting, self._time_s, self._view, not any(t.overlaps(sighting) for t in others))
        return in_doubt

    def _forget(self) -> None:
        def is_kept(track: _Track) -> bool:
            unseen_s = self._time_s - track.seen_s
            return track is self._subject or unseen_s <= (FORGET_S if track.hits >= SURE_HITS else 0.45)

        kept = sorted(filter(is_kept, self._tracks), key=lambda t: (t is not self._subject, -t.seen_s))
        self._tracks = kept[:MOST_TRACKS]

    def _choose(self, waited_s: float, in_view: Callable[[Array], bool]) -> None:
        subject = self._subject
        present = [track for track in self._tracks if track.sighting and track is not subject]
        if not present:
            return
        if subject is None:
            if self._near is None:
                self._take(max(present, key=_prominence))
            else:
                self._pick(self._near, present, waited_s)
            return
        sure = [track for track in present if track.hits >= SURE_HITS]
        if not subject.sighting and self._recognise(subject, sure):
            return
        unseen_s = self._time_s - subject.seen_s
        if unseen_s <= LONG_LOSS_S or (
            self._picked
            and unseen_s <= HIDDEN_S
            and in_view(np.array([subject.place.real, subject.place.imag]))
        ):
            sure = [] if self._picked or subject.has_moved else [t for t in sure if t.has_moved]
        if sure:
            self._take(max(sure, key=_prominence))

    def _pick(self, near: complex, present: list[_Track], waited_s: float) -> None:
        """The detector may miss the one who is meant at first, so the reach grows with the wait."""

        def gap(track: _Track) -> float:
            apart = min(track.place - near, track.origin - near, key=abs)
            outside = max(abs(apart.real) - track.width / 2, 0), max(abs(apart.imag) - track.height / 2, 0)
            return math.hypot(*outside) + 0.1 * abs(apart)

        nearest = min(present, key=gap)
        if gap(nearest) < self._view * (0.05 + 0.1 * waited_s) + 0.05 * nearest.height:
            self._take(nearest)
            self._picked = True

    def _recognise(self, lost: _Track, present: list[_Track]) -> bool:
        """Finds the subject in a track that began after it was last seen."""
        newcomers = [t for t in present if t.born_s > lost.seen_s and t.label == lost.label]
        reach = self._view * (0.15 + 0.3 * (self._time_s - lost.seen_s))
        newcomers = [t for t in newcomers if abs(t.place - lost.place) < reach]
        best = min(newcomers, key=lost.unlikeness, default=None)
        if best is None or lost.unlikeness(best) > (RETURN_COST if len(lost.colours) else 2.0):
            return False
        best.colours, best.hits, best.strayed = lost.colours, lost.hits, max(lost.strayed, best.strayed)
        self._subject = best
        self._tracks.remove(lost)
        return True

    def _take(self, track: _Track) -> None:
        self._subject, self._picked = track, False
        self.identity += 1


def _prominence(track: _Track) -> tuple[bool, float]:
    score = track.sighting.seen.target.score if track.sighting else 0.0
    return track.has_moved, score * math.sqrt(track.width * track.height)
