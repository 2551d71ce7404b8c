"""A sweep's progress: a line for each trial that ends, and a bar or now and then a line."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from common.errors import InputError
from deploy.sweeps.design import Trial
from deploy.sweeps.ledger import Ledger
from deploy.watch.desk import Desk
from deploy.watch.terminal import Terminal
from deploy.watch.wording import clock_time

BAR_SECONDS, PLAIN_LINE_SECONDS = 1, 30


class SweepDisplay:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._console = Terminal()
        self.say = self._console.say
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self._bar = Progress(*columns, TimeElapsedColumn(), console=self._console, transient=True)
        self._task = self._bar.add_task(
            "starting Ray", total=len(ledger.trials), completed=len(ledger.outcomes)
        )
        self._started = time.monotonic()
        self._due = self._started + (0 if self._console.is_interactive else PLAIN_LINE_SECONDS)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            with suppress(OSError):
                self._bar.stop()

    def announce(self, trial: Trial) -> None:
        outcomes = self._ledger.outcomes
        self.say(f"[{len(outcomes)}/{len(self._ledger.trials)}] {trial}: {outcomes[trial.name]}")

    def refresh(self, running: Collection[Trial]) -> None:
        if (now := time.monotonic()) < self._due:
            return
        ended, total = len(self._ledger.outcomes), len(self._ledger.trials)
        done = ended + sum(map(self._share_done, running))
        text = f"{ended:,} of {total:,} trials ended, {len(running):,} running"
        if self._console.is_interactive:
            self._bar.update(self._task, completed=done, description=text)
            pause = float(BAR_SECONDS)
        else:
            self.say(f"{clock_time(now - self._started)}  {done / total:.0%}  {text}")
            pause = max(PLAIN_LINE_SECONDS, (now - self._started) / 100)
        self._due = now + max(pause, 10 * (time.monotonic() - now))  # a store can be slow to read

    def _share_done(self, trial: Trial) -> float:
        try:
            status = Desk(self._ledger.folder / trial.name).status()
        except InputError, OSError:
            return 0.0
        config = trial.variant.config
        by_frames = status.frames / config.frames if config.frames else 0
        by_time = status.seconds / 60 / config.minutes if config.minutes else 0
        return min(1, max(by_frames, by_time))
