"""Keeps count of the chunks that actors have been told to play, and have not yet handed in."""


class Turns:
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
