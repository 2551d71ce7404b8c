"""Takes each measure in a process of its own, with a Ray of its own if it needs one."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Any

from benchmarks.results import remembered


def _call(module: str, *arguments: Any) -> dict[str, Any]:
    if module in ("in_process", "workers"):
        return import_module(f"benchmarks.supply.{module}").measure(*arguments)
    from deploy.runtime.ray.local_head import local_ray

    with local_ray():
        return import_module(f"benchmarks.supply.{module}").measure(*arguments)


def result(module: str, *arguments: Any, round_: int = 0) -> dict[str, Any]:
    def in_a_new_process() -> dict[str, Any]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_call, module, *arguments).result()

    return remembered("-".join(map(str, ["supply", module, *arguments, round_])), in_a_new_process)
