"""How fast replay can supply a learner, and from how many actors. About 10 minutes, on Linux.

    make supply [ARGS="process ray crowd workers"]

Results are kept in benchmarks/results, so a second try resumes.
"""

import sys
from collections.abc import Callable
from statistics import median

from benchmarks.supply.apart import result

PICTURES, CAPACITY, ROUNDS = ("64x16x2", "84x84x4"), 200_000, 3


def process() -> None:
    works = [(PICTURES[0], CAPACITY, 32), *((picture, CAPACITY, 4) for picture in PICTURES)]
    cases = [(who, *work) for work in works for who in ("flapx", "cpprb")]
    cases.insert(1, ("flapx", PICTURES[0], 10 * CAPACITY, 32))
    rounds = [[result("in_process", *case, round_=r) for case in cases] for r in range(ROUNDS)]
    for case, *results in zip(cases, *rounds, strict=True):
        figures = (f"{name} {median(one[name] for one in results):,.0f}" for name in results[0])
        print(*case, *figures, sep="  ")


def ray() -> None:
    for picture in PICTURES:
        for name, (rate, cost) in result("through_ray", picture).items():
            print(f"{picture}: {name} {rate:,.0f}/s, {cost:.2f} us of the server each")


def crowd() -> None:
    for actors, play_seconds in ((5, 0.02), (500, 0.02), (500, 10)):
        print(f"{actors} actors, {play_seconds} s a chunk: {result('crowd', actors, play_seconds)}")


def workers() -> None:
    for case in zip(PICTURES, ("band-cnn", "nature-cnn"), strict=True):
        print(*case, result("workers", *case))


PARTS: dict[str, Callable[[], None]] = {f.__name__: f for f in (process, ray, crowd, workers)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
