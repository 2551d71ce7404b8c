"""Reads and writes sweep.json, which lists a sweep's current trials and their labels."""

from pydantic import ValidationError

from common.errors import InputError
from common.formats import FORMAT, Versioned
from common.storage import Folder

FILE = "sweep.json"


class Index(Versioned):
    format: int = FORMAT
    trials: dict[str, str]
    """Maps each trial's directory name to its label, with the best trial first."""


def exists(sweep: Folder) -> bool:
    return FILE in sweep.names()


def read(sweep: Folder) -> dict[str, str]:
    try:
        return Index.parse(sweep.read(FILE), sweep).trials
    except ValidationError as error:
        raise InputError(f"{sweep}/{FILE} is damaged; run the sweep again to renew it") from error


def write(sweep: Folder, trials: dict[str, str]) -> None:
    sweep.write(FILE, Index(trials=trials).model_dump_json(indent=2).encode())
