"""The format version of a run's files, and the checksums that verify them."""

import hashlib
from codecs import BOM_UTF8
from typing import Annotated, Self

from pydantic import BaseModel, Field

from common.errors import InputError
from common.storage import Folder

FORMAT = 1

Counter = Annotated[int, Field(strict=True, ge=0, lt=2**63)]


class Versioned(BaseModel):
    format: int

    @classmethod
    def parse(cls, data: bytes, where: Folder) -> Self:
        """Checks the version first, since a newer format may differ in everything else."""
        data = data.removeprefix(BOM_UTF8)
        if (found := Versioned.model_validate_json(data).format) > FORMAT:
            raise InputError(f"{where} has format {found}, newer than {FORMAT}; upgrade flapx")
        return cls.model_validate_json(data)


class Checksum(BaseModel):
    size: int
    sha256: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(size=len(data), sha256=hashlib.sha256(data).hexdigest())
