"""Decides when actors may insert and when the learner may sample.

This holds the ratio of samples to inserts, so the actor count cannot change the algorithm.
"""


class RateLimiter:
    """Only answers yes or no; the waiting is done by whoever asked."""

    def __init__(self, ratio: float, band: int, min_size: int, size: int = 0) -> None:
        self._ratio = ratio
        self._band = band
        self._missing = max(0, min_size - size)
        self._owed = 0.0
        """Samples that the learner is behind the ratio; negative when it is ahead."""

    @property
    def filled(self) -> bool:
        return not self._missing

    def can_insert(self, transitions: int, after: int = 0) -> bool:
        """`after` so many others, which are on their way."""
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
    """Where many actors are needed, more chunks must be under way than the limiter has room for,
    since the learner makes room while they are played. How many more is found by trying."""

    def __init__(self) -> None:
        self._recent: list[int] = []
        self._older: list[int] = []
        self.spare = 0
        """How many are not counted."""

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
        """Forgets those that were there at the last call, whose actors may be slow or dead."""
        self._older, self._recent = self._recent, []
