"""A folder in Ray's key-value store, which every node of a cluster can reach."""

import hashlib
from dataclasses import dataclass
from typing import Self

from ray.experimental import internal_kv

from common.storage import Folder

NAMESPACE = "flapx"


@dataclass(frozen=True)
class RayShelf:
    prefix: str

    @classmethod
    def of(cls, run: Folder) -> Self:
        return cls(hashlib.sha256(str(run).encode(errors="surrogateescape")).hexdigest() + "/")

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.prefix}{name}/")

    def names(self) -> list[str]:
        keys = internal_kv._internal_kv_list(self.prefix, namespace=NAMESPACE)
        return sorted(key.decode().removeprefix(self.prefix) for key in keys)

    def read(self, name: str) -> bytes:
        if (data := internal_kv._internal_kv_get(self.prefix + name, namespace=NAMESPACE)) is None:
            raise FileNotFoundError(name)
        return data

    def write(self, name: str, data: bytes) -> None:
        internal_kv._internal_kv_put(self.prefix + name, data, namespace=NAMESPACE)

    def remove(self, name: str) -> None:
        internal_kv._internal_kv_del(self.prefix + name, namespace=NAMESPACE)
