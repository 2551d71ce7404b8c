"""Plays, draws and hands on frames until a limit is reached or the viewer has had enough."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat, takewhile
from math import inf

from actors.agent import Agent
from actors.playthrough import Moment, open_env, play
from deploy.show.outlets import Opener
from deploy.show.scene import Scene
from deploy.show.window import Dismissed

USUAL_RATE = 30  # frames per second, for an environment that states none
PAUSE_SECONDS = 0.5  # on an episode's last frame, so that one can see how it ended


@dataclass
class Tally:
    """Of what has been shown."""

    score_only_rises: bool
    """Pipes do. A reward can fall again, so it counts only once its episode has ended."""
    seconds: float = 0
    episodes: int = 0
    score: float = 0
    _best: float = -inf

    @property
    def best(self) -> float:
        return self.score if self._best == -inf else self._best

    def add(self, moment: Moment, seconds: float) -> None:
        self.seconds, self.episodes, self.score = seconds, moment.episode, moment.score
        if moment.last or self.score_only_rises:
            self._best = max(self._best, moment.score)


def _with_pauses(moments: Iterator[Moment], rate: float) -> Iterator[Moment]:
    for moment in moments:
        yield from repeat(moment, max(1, round(PAUSE_SECONDS * rate)) if moment.last else 1)


def show(
    agent: Agent,
    open_outlet: Opener,
    should_stop: Callable[[Tally], bool],
    *,
    seed: int,
    seconds: float | None,
    episodes: int | None,
    every: int,
    with_panel: bool,
) -> Tally:
    tally = Tally(score_only_rises=agent.config.env.is_flappy)
    with open_env(agent.config.env, render=True) as env:
        rate = env.metadata.get("render_fps") or USUAL_RATE
        moments = _with_pauses(play(agent, env, seed), rate)
        if episodes:
            moments = takewhile(lambda moment: moment.episode <= episodes, moments)
        if seconds:
            moments = islice(moments, max(1, round(seconds * rate)))
        first = next(moments)
        scene = Scene(agent, first, with_panel)
        with open_outlet(scene.surface.get_size(), rate / every) as outlet, suppress(Dismissed):
            for frame, moment in enumerate(chain([first], moments)):
                tally.add(moment, (frame + 1) / rate)
                if frame % every == 0:
                    outlet.add(scene.draw(moment))
                if should_stop(tally):
                    break
    return tally
