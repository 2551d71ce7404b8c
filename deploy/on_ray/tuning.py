"""Has Ray Tune place a sweep's trials, reuse their processes, and retry those that crash.

The sweep's own directory says what is done, so Tune's records are temporary.
"""

import logging
import os
import tempfile
from math import ceil
from typing import Any
from uuid import uuid4

import ray
from ray import tune

from common.errors import InputError
from deploy.driving.signals import StopSignal
from deploy.hosting.machine import WORKER_BYTES
from deploy.on_ray.foreman import RECALL, Foreman, Resources, in_words
from deploy.on_ray.shelf import RayShelf
from deploy.run.claim import Holder
from deploy.sweeps.design import Trial
from deploy.sweeps.display import SweepDisplay
from deploy.sweeps.ledger import Ledger
from deploy.sweeps.trial import Order, Recall, run_trial, why_unreachable
from deploy.sweeps.venue import Venue

RETRIES = 2
MEMORY_STEP = 2**28  # a process is reused only for a trial that reserves exactly the same
TUNE_VARIABLES = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would give the trials only 5 s to save
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "16",  # started at once, and shown to an autoscaler
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when told to be silent
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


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
            "order": order,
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
    needs = {"CPU": learner.cpus, "GPU": venue.gpu_share * (learner.device == "cuda")}
    fitting = [node for node in nodes if all(node.get(k, 0) >= n for k, n in needs.items())]
    if not fitting and not venue.cluster:  # a cluster may grow
        has = {name: nodes[0].get(name, 0) for name in needs}
        raise InputError(f"{trial} needs {in_words(needs)}, but this machine has {in_words(has)}")
    memory = ceil((trial.variant.bytes + WORKER_BYTES) / MEMORY_STEP) * MEMORY_STEP
    # Ray offers only what was free when it started. A trial that needs more runs alone.
    most = max((int(node.get("memory", 0)) for node in fitting), default=memory)
    return needs | {"memory": min(memory, most)}


class TrialProcess(tune.Trainable):
    """Its one step is a whole trial."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["resources"]])

    def step(self) -> dict[str, Any]:
        order = self.config["order"]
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
