"""Uses Ray Tune to place a sweep's trials, reuse their processes, and retry those that crash.

The sweep's own directory records what is done, so Tune's records are temporary.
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

from common import SOURCE_ROOT
from common.errors import FlapxError, InputError, last_line
from deploy.driver.signals import StopSignal
from deploy.run.lease import LeaseHolder
from deploy.runtime.ray.key_value_store import RayKeyValueStore
from deploy.runtime.resources import WORKER_BYTES
from deploy.tools.sweeps.design import SweepOptions, Trial
from deploy.tools.sweeps.results import SweepDisplay, SweepResults
from deploy.tools.sweeps.trial import (
    StopRequest,
    TrialResult,
    TrialSpec,
    run_trial,
    why_unreachable,
)

RETRIES = 2
MEMORY_STEP = 2**28  # Memory is rounded up, since Tune reuses only identical reservations.
TUNE_VARIABLES = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's handler would give trials only 5 s to save.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "16",  # This many start at once, and an autoscaler sees them.
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}

STOP_KEY = "stop"  # This key in the key-value store tells the trials to save and stop.

Resources = dict[str, float]


def tune_trials(
    results: SweepResults, options: SweepOptions, display: SweepDisplay, stop: StopSignal
) -> None:
    """Returns once the trials have ended, or have saved after a request to stop."""
    os.environ |= TUNE_VARIABLES
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    store, trials = RayKeyValueStore(f"sweep-{uuid4().hex}", owner=True), results.unfinished
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sweep_dir, driver = str(results.folder), LeaseHolder.this_process()

    def tune_config(trial: Trial) -> dict[str, Any]:
        given = trial.variant.given | {"seed": trial.seed}
        spec = TrialSpec(
            sweep_dir=sweep_dir,
            driver=driver,
            name=trial.name,
            given=given,
            scoring=results.scoring,
        )
        return {
            "name": trial.name,
            "spec": spec,
            "store": store.name,
            "resources": _reservation(trial, options, nodes),
        }

    store.names()  # This starts the store's actor early, so that a stop request is not delayed.
    callback = SweepCallback(results, display, stop, store)
    with tempfile.TemporaryDirectory(prefix="flapx-tune-") as records:
        tune.run(
            TrialProcess,
            name="flapx",
            search_alg=InOrder([tune_config(trial) for trial in trials]),
            num_samples=len(trials),
            max_concurrent_trials=options.parallel,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            reuse_actors=True,
            callbacks=[callback],
            stop=callback.stopper,
            storage_path=records,
            trial_dirname_creator=lambda trial: trial.config["name"],
            verbose=0,
        )
    if callback.error is not None:
        raise callback.error


class SweepCallback(tune.Callback):
    """Records each trial's result, and lets running trials save before the sweep ends early."""

    def __init__(
        self,
        results: SweepResults,
        display: SweepDisplay,
        stop: StopSignal,
        store: RayKeyValueStore,
    ) -> None:
        self.stopper = SweepStopper()
        self.error: Exception | None = None
        self._results = results
        self._display = display
        self._stop = stop
        self._store = store
        self._trials = {trial.name: trial for trial in results.trials}
        self._running: dict[str, Trial] = {}
        self._saving: set[str] | None = None
        """The trials that have yet to save after a stop request, or None before one."""
        self._patience = max(trial.variant.config.cluster.wait_seconds for trial in results.trials)
        self._busy_at = time.monotonic()

    def on_trial_start(self, trial: Any, **_: Any) -> None:
        name = trial.config["name"]
        self._running[name] = self._trials[name]

    def on_trial_result(self, trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._mark_ended(trial)
        if refusal := result.get("refusal"):
            self.error = self.error or InputError(refusal)
        elif result["result"]:
            self._record(trial, TrialResult.model_validate_json(result["result"]))

    def on_trial_recover(self, trial: Any, **_: Any) -> None:
        self._display.say(
            f"warning: {self._mark_ended(trial)} starts again, after: {_cause(trial)}"
        )

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        self._mark_ended(trial)
        self._record(trial, TrialResult(state="failed", cause=_cause(trial)))

    def on_step_end(self, trials: list[Any], **_: Any) -> None:
        if self._running:
            self._busy_at = time.monotonic()
        elif time.monotonic() - self._busy_at > self._patience:
            self.error = self.error or self._no_room(trials)
        if self._saving is None and (self._stop.requested or self.error):
            self._store.write(STOP_KEY, b"")
            self._saving = set(self._running)
            self._display.say("stopping; the running trials save first")
        self.stopper.closed = self._saving == set()
        self._display.refresh(self._running.values())

    def on_experiment_end(self, **_: Any) -> None:
        try:
            Path.cwd()  # Tune is about to need the current directory.
        except FileNotFoundError:  # A second node on this host has replaced the job's files.
            os.chdir(SOURCE_ROOT)

    def _mark_ended(self, trial: Any) -> Trial:
        name = trial.config["name"]
        self._running.pop(name, None)
        if self._saving:
            self._saving.discard(name)
        return self._trials[name]

    def _record(self, tune_trial: Any, result: TrialResult) -> None:
        trial = self._trials[tune_trial.config["name"]]
        try:
            self._results.record(trial, result)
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


def _reservation(trial: Trial, options: SweepOptions, nodes: list[Resources]) -> Resources:
    learner = trial.variant.config.learner
    needs = {"CPU": learner.cpus, "GPU": options.gpu_share * (learner.device == "cuda")}
    fitting = [node for node in nodes if all(node.get(k, 0) >= n for k, n in needs.items())]
    if not fitting and not options.cluster:  # A cluster may still grow.
        has = {name: nodes[0].get(name, 0) for name in needs}
        raise InputError(f"{trial} needs {in_words(needs)}, but this machine has {in_words(has)}")
    memory = ceil((trial.variant.bytes + WORKER_BYTES) / MEMORY_STEP) * MEMORY_STEP
    # Ray offers only the memory that was free at its start. A trial that needs more runs alone.
    most = max((int(node.get("memory", 0)) for node in fitting), default=memory)
    return needs | {"memory": min(memory, most)}


class TrialProcess(tune.Trainable):
    """A Tune trainable whose single step runs a whole trial."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["resources"]])

    def step(self) -> dict[str, Any]:
        spec = self.config["spec"]
        if refusal := why_unreachable(spec):
            return {"done": True, "refusal": refusal}
        store = RayKeyValueStore(self.config["store"])
        result = run_trial(spec, StopRequest(lambda: STOP_KEY in store.names()))
        return {"done": True, "result": result and result.model_dump_json()}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class InOrder(tune.search.Searcher):
    """A searcher that hands out, in order, the trials that were drawn before Ray started."""

    def __init__(self, configs: list[dict[str, Any]]) -> None:
        super().__init__()
        self._configs = iter(configs)

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        return next(self._configs, self.FINISHED)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        pass


def in_words(resources: Resources) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


class SweepStopper(tune.Stopper):
    """Ends the sweep on request. It is separate from the callback because Tune pickles it."""

    closed = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.closed


def _cause(trial: Any) -> str:
    cause = last_line(Path(trial.error_file).read_text(errors="replace"))
    return cause.partition(" Worker exit type")[0]  # Ray appends a paragraph of possible causes.
