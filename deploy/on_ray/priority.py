"""Where cores are shared, the learner sets the pace, so the other workers give way to it."""

import os
import sys
from contextlib import suppress

import psutil

NICENESS = 10  # any lower, and other programs would starve the run


def give_way() -> None:
    """Linux keeps a priority for each thread. Later threads inherit it."""
    if sys.platform == "linux":
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, thread.id, NICENESS)
