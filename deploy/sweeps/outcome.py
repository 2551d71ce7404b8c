"""outcome.json: how a trial ended. A trial that has one is not run again."""

from typing import Literal

from pydantic import ValidationError, field_validator

from common.formats import FORMAT, Versioned
from common.skill import Merit
from common.storage import Folder
from deploy.sweeps.file import Scoring

FILE = "outcome.json"


class Outcome(Versioned):
    format: int = FORMAT
    state: Literal["finished", "diverged", "failed"]
    skill: Merit | None = None
    summary: str = ""
    """The score in words, with its interval."""
    scoring: Scoring | None = None
    cause: str = ""

    @field_validator("cause", mode="before")
    @classmethod
    def _as_unicode(cls, cause: str) -> str:
        """It may hold a path whose bytes the locale could not decode."""
        return str(cause).encode(errors="surrogateescape").decode(errors="replace")

    def __str__(self) -> str:
        if self.state == "failed":
            return f"failed: {self.cause}"
        return self.summary or str(self.skill or self.cause)


def read(run: Folder, scoring: Scoring) -> Outcome | None:
    """None if there is still work to do, if only to score its agent in another way."""
    try:
        outcome = Outcome.parse(run.read(FILE), run)
    except FileNotFoundError, ValidationError:
        return None
    return outcome if outcome.scoring in (None, scoring) else None


def write(run: Folder, outcome: Outcome) -> None:
    run.write(FILE, outcome.model_dump_json(indent=2, exclude_none=True).encode())
