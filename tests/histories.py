"""Run directories with made-up histories, whose curves are known."""

import numpy as np

from common import settings
from common.storage import Folder
from deploy.driver.plan import with_suitable_preset
from deploy.run import run_info
from deploy.run.history import History


def steady_history(seconds=100, episodes=1000, level=1.0):
    """Each second has 1,000 frames, 500 decisions and 10 updates. Each episode passes 2 pipes."""
    history, time = History(), np.arange(1.0, seconds + 1)
    counts = {"frames": 1000 * time, "decisions": 500 * time, "updates": 10 * time}
    history["progress"].extend(seconds=time, **counts, epsilon=1 / time, loss=level, q=None, lr=0.1)
    ended = np.linspace(0, seconds, episodes + 1)[1:]
    history["episodes"].extend(
        episode=np.arange(episodes),
        seconds=ended,
        frames=1000 * ended,
        score=2,
        reward=level,
        length=50,
    )
    judged = time[9::10]
    history["evaluations"].extend(
        seconds=judged, decisions=500 * judged, updates=10 * judged, pipes=600, deaths=4, reward=7
    )
    return history


def make_run(place, given=None, history=None):
    config = settings.from_preset(with_suitable_preset(given or {}))
    folder = Folder.at(place)
    stored = run_info.RunInfo(settings=settings.as_layer(config), starts=[])
    folder.write(run_info.FILE, stored.model_dump_json().encode())
    folder.write("history.msgpack", (history or steady_history()).encode())
    return place
