"""Where cores are shared, the learner sets the pace, so those who play give way to it."""

import os
import sys
from contextlib import suppress

import psutil

NICENESS = 10  # much nicer, and other programs would starve the run


def give_way() -> None:
    """Linux keeps a priority for each thread. Later threads inherit it."""
    if sys.platform == "linux":
        niceness = max(NICENESS, os.nice(0))  # only root may take priority back
        for thread in psutil.Process().threads():
            with suppress(OSError):  # it has ended, or is nicer already
                os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
