"""Decides when actors may insert and when the learner may sample.

This fixes the ratio of samples to inserts, so the actor count cannot change the algorithm.
"""


class RateLimiter:
    """Says whether an insert or a sample is allowed. It never blocks; the caller waits."""

    def __init__(self, ratio: float, band: int, min_size: int, size: int = 0) -> None:
        self._ratio = ratio
        self._band = band
        self._missing = max(0, min_size - size)
        self._owed = 0.0
        """The number of samples by which the learner trails the ratio; negative if it leads."""

    @property
    def filled(self) -> bool:
        return not self._missing

    def can_insert(self, transitions: int, after: int = 0) -> bool:
        """`after` is the number of transitions that are expected to arrive first."""
        beyond_filling = after + transitions - self._missing
        return after < self._missing or self._owed + beyond_filling * self._ratio <= self._band

    def can_sample(self, samples: int) -> bool:
        return self.filled and self._owed - samples >= -self._band

    def inserted(self, transitions: int) -> None:
        filling = min(transitions, self._missing)
        self._missing -= filling
        self._owed += (transitions - filling) * self._ratio

    def sampled(self, samples: int) -> None:
        self._owed -= samples


class InsertCredits:
    """Tracks the chunks that actors may collect but have not yet inserted. `ReplayService` tunes
    `spare`, since the learner makes more room in the limiter while chunks are being collected."""

    def __init__(self) -> None:
        self._recent: list[int] = []
        self._older: list[int] = []
        self.spare = 0
        """How many credits may be granted beyond what the rate limiter has room for."""

    @property
    def counted(self) -> int:
        return max(0, len(self._recent) + len(self._older) - self.spare)

    def begin(self, actor: int) -> None:
        self._recent.append(actor)

    def end(self, actor: int) -> None:
        if actor in self._older:
            self._older.remove(actor)
        elif actor in self._recent:
            self._recent.remove(actor)

    def age(self) -> None:
        """Drops credits older than the previous call, whose actors may be slow or dead."""
        self._older, self._recent = self._recent, []
