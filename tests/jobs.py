"""Work for a `JobPool`. It imports little, so that a helper starts at once."""

import os
import time


def square(caller, flag, helpers_die, number):
    """The caller's job lasts until a helper has begun one, so that both take part."""
    print("noise", flush=True)
    if os.getpid() != caller:
        flag.touch()
        if helpers_die:
            os._exit(1)
    while not flag.exists():
        time.sleep(0.01)
        yield lambda: None
    yield lambda: (number**2, os.getpid())


def count_for_ever(number):
    steps = 0
    while True:
        time.sleep(0.01)
        steps += 1
        yield lambda steps=steps: (steps, os.getpid())
