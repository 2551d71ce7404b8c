"""Has Ray Tune place a sweep's trials, reuse their processes, and retry those that crash.

The sweep's own directory says what is done, so Tune's records are temporary.
"""

import logging
import os
import tempfile
import time
from math import ceil
from pathlib import Path
from typing import Any
from uuid import uuid4

import ray
from ray import tune

from common.errors import FlapxError, InputError, last_line
from deploy.machine import WORKER_BYTES
from deploy.on_ray.shelf import RayShelf
from deploy.run.claim import Holder
from deploy.run.record import SOURCE_ROOT
from deploy.signals import StopSignal
from deploy.sweeps.design import Trial
from deploy.sweeps.display import SweepDisplay
from deploy.sweeps.ledger import Ledger
from deploy.sweeps.outcome import Outcome
from deploy.sweeps.trial import Order, Recall, run_trial, why_unreachable
from deploy.sweeps.venue import Venue

RETRIES = 2
RECALL = "recall"
MEMORY_STEP = 2**28  # a process is reused only for a trial that reserves exactly the same
TUNE_VARIABLES = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would give the trials only 5 s to save
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "16",  # started at once, and shown to an autoscaler
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when told to be silent
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}

Resources = dict[str, float]


def tune_trials(ledger: Ledger, venue: Venue, display: SweepDisplay, stop: StopSignal) -> None:
    """Returns once the trials have ended, or have saved after a request to stop."""
    os.environ |= TUNE_VARIABLES
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    shelf, trials = RayShelf(f"sweep-{uuid4().hex}/"), ledger.unfinished
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sweep_dir, driver = str(ledger.folder), Holder.this_process()

    def tune_config(trial: Trial) -> dict[str, Any]:
        given = trial.variant.given | {"seed": trial.seed}
        order = Order(
            sweep_dir=sweep_dir, driver=driver, name=trial.name, given=given, scoring=ledger.scoring
        )
        return {
            "name": trial.name,
            "order": order.model_dump_json(),
            "shelf": shelf.prefix,
            "resources": _reservation(trial, venue, nodes),
        }

    foreman = Foreman(ledger, display, stop, shelf)
    with tempfile.TemporaryDirectory(prefix="flapx-tune-") as records:
        tune.run(
            TrialProcess,
            name="flapx",
            search_alg=InOrder([tune_config(trial) for trial in trials]),
            num_samples=len(trials),
            max_concurrent_trials=venue.parallel,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            reuse_actors=True,
            callbacks=[foreman],
            stop=foreman.gate,
            storage_path=records,
            trial_dirname_creator=lambda trial: trial.config["name"],
            verbose=0,
        )
    shelf.remove(RECALL)
    if foreman.error is not None:
        raise foreman.error


def _reservation(trial: Trial, venue: Venue, nodes: list[Resources]) -> Resources:
    learner = trial.variant.config.learner
    needs = {"CPU": learner.threads or 1, "GPU": venue.gpu_share * (learner.device == "cuda")}
    fitting = [node for node in nodes if all(node.get(k, 0) >= n for k, n in needs.items())]
    if not fitting and not venue.cluster:  # a cluster may grow
        has = {name: nodes[0].get(name, 0) for name in needs}
        raise InputError(f"{trial} needs {_words(needs)}, but this machine has {_words(has)}")
    memory = ceil((trial.variant.replay_bytes + WORKER_BYTES) / MEMORY_STEP) * MEMORY_STEP
    # Ray offers only what was free when it started. A trial that needs more runs alone.
    most = max((int(node.get("memory", 0)) for node in fitting), default=memory)
    return needs | {"memory": min(memory, most)}


def _words(resources: Resources) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


class TrialProcess(tune.Trainable):
    """Its one step is a whole trial."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["resources"]])

    def step(self) -> dict[str, Any]:
        order = Order.model_validate_json(self.config["order"])
        if refusal := why_unreachable(order):
            return {"done": True, "refusal": refusal}
        shelf = RayShelf(self.config["shelf"])
        outcome = run_trial(order, Recall(lambda: RECALL in shelf.names()))
        return {"done": True, "outcome": outcome and outcome.model_dump_json()}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class InOrder(tune.search.Searcher):
    """The trials were drawn and checked before Ray started."""

    def __init__(self, configs: list[dict[str, Any]]) -> None:
        super().__init__()
        self._configs = iter(configs)

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        return next(self._configs, self.FINISHED)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        pass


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
            f"{_words(needs)}, and the cluster has {_words(ray.available_resources())} free"
        )


def _cause(trial: Any) -> str:
    cause = last_line(Path(trial.error_file).read_text(errors="replace"))
    return cause.partition(" Worker exit type")[0]  # a paragraph of guesses follows
