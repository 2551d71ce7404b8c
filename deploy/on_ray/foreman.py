"""Follows a sweep's trials through Ray Tune's callbacks, and decides when the sweep stops."""

import os
import time
from pathlib import Path
from typing import Any

import ray
from ray import tune

from common import SOURCE_ROOT
from common.errors import FlapxError, InputError, last_line
from deploy.driving.signals import StopSignal
from deploy.on_ray.shelf import RayShelf
from deploy.sweeps.design import Trial
from deploy.sweeps.display import SweepDisplay
from deploy.sweeps.ledger import Ledger
from deploy.sweeps.outcome import Outcome

RECALL = "recall"  # a file on the shelf, which tells the trials to save and stop

Resources = dict[str, float]


def in_words(resources: Resources) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


class Gate(tune.Stopper):
    """Apart from the foreman, since Tune pickles it."""

    closed = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.closed


class Foreman(tune.Callback):
    """Records each outcome. Whatever ends the sweep early, the running trials save first."""

    def __init__(
        self, ledger: Ledger, display: SweepDisplay, stop: StopSignal, shelf: RayShelf
    ) -> None:
        self.gate = Gate()
        self.error: Exception | None = None
        self._ledger = ledger
        self._display = display
        self._stop = stop
        self._shelf = shelf
        self._trials = {trial.name: trial for trial in ledger.trials}
        self._running: dict[str, Trial] = {}
        self._saving: set[str] | None = None
        """Once the trials are recalled, those that were running then."""
        self._patience = max(trial.variant.config.cluster.wait_seconds for trial in ledger.trials)
        self._busy_at = time.monotonic()

    def on_trial_start(self, trial: Any, **_: Any) -> None:
        name = trial.config["name"]
        self._running[name] = self._trials[name]

    def on_trial_result(self, trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._leave(trial)
        if refusal := result.get("refusal"):
            self.error = self.error or InputError(refusal)
        elif result["outcome"]:
            self._record(trial, Outcome.model_validate_json(result["outcome"]))

    def on_trial_recover(self, trial: Any, **_: Any) -> None:
        self._display.say(f"warning: {self._leave(trial)} starts again, after: {_cause(trial)}")

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        self._leave(trial)
        self._record(trial, Outcome(state="failed", cause=_cause(trial)))

    def on_step_end(self, trials: list[Any], **_: Any) -> None:
        if self._running:
            self._busy_at = time.monotonic()
        elif time.monotonic() - self._busy_at > self._patience:
            self.error = self.error or self._no_room(trials)
        if self._saving is None and (self._stop.requested or self.error):
            self._shelf.write(RECALL, b"")
            self._saving = set(self._running)
            self._display.say("stopping; the running trials save first")
        self.gate.closed = self._saving == set()
        self._display.refresh(self._running.values())

    def on_experiment_end(self, **_: Any) -> None:
        try:
            Path.cwd()  # Tune is about to ask for it
        except FileNotFoundError:  # a second node on this host has unpacked the job's files anew
            os.chdir(SOURCE_ROOT)

    def _leave(self, trial: Any) -> Trial:
        name = trial.config["name"]
        self._running.pop(name, None)
        if self._saving:
            self._saving.discard(name)
        return self._trials[name]

    def _record(self, tune_trial: Any, outcome: Outcome) -> None:
        trial = self._trials[tune_trial.config["name"]]
        try:
            self._ledger.record(trial, outcome)
        except (OSError, FlapxError) as error:
            self.error = self.error or error
        else:
            self._display.announce(trial)

    def _no_room(self, trials: list[Any]) -> FlapxError:
        waiting = (trial.config["resources"] for trial in trials if trial.status == trial.PENDING)
        needs: Resources = next(waiting, {})
        return FlapxError(
            f"no trial found room within cluster.wait_seconds ({self._patience:g}): one needs "
            f"{in_words(needs)}, and the cluster has {in_words(ray.available_resources())} free"
        )


def _cause(trial: Any) -> str:
    cause = last_line(Path(trial.error_file).read_text(errors="replace"))
    return cause.partition(" Worker exit type")[0]  # a paragraph of guesses follows
