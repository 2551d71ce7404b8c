"""Starts a new run from the weights of another run's agent."""

from dataclasses import dataclass
from typing import Any

from actors.changed_game import OF_THE_INPUT
from actors.envs import task_class
from common import checkpoint, settings
from common.checkpoint import Checkpoint
from common.config import Config
from common.errors import InputError
from common.layers import Layer
from common.plugins import is_own
from common.reports import LEARNER_COUNTERS, LearnerReport, SavedLearner
from common.spec import Spec
from deploy.run.run_info import FIXED, FREE

MUST_MATCH = (*OF_THE_INPUT, "network.width", "network.dueling")
SAME_OUTPUTS = {"huber", "squared"}


@dataclass(frozen=True)
class FirstWeights:
    source: str
    config: Config
    weights: dict[str, Any]

    @classmethod
    def of(cls, path: str) -> FirstWeights:
        def read(source: Checkpoint) -> FirstWeights:
            saved = source.load(checkpoint.AGENT)
            return cls(str(source.folder), settings.build(saved["config"]), saved["weights"])

        return checkpoint.first_undamaged(checkpoint.agents_at(path), read)

    def inherited(self, given: Layer) -> Layer:
        """Returns what the agent sees and learns, unless `given` names another task or preset."""
        stored = settings.as_layer(self.config)
        same_task = task_class(str(given.get("env.id", stored["env.id"]))) is task_class(
            stored["env.id"]
        )
        if not same_task or given.get("preset", stored["preset"]) != stored["preset"]:
            return {}
        return {n: value for n, value in stored.items() if n.startswith(FIXED) and n not in FREE}

    def as_learner(self, config: Config, spec: Spec) -> SavedLearner:
        """Returns a learner that has made no update yet, or refuses weights that do not fit."""
        from common.checkpoint_files import encode, encode_agent
        from common.networks import QNetwork

        old, new = settings.as_layer(self.config), settings.as_layer(config)
        differing = [name for name in MUST_MATCH if old.get(name) != new.get(name)]
        losses = {old["learner.loss"], new["learner.loss"]}
        if len(losses) > 1 and losses != SAME_OUTPUTS and not any(map(is_own, losses)):
            differing.append("learner.loss")
        refusal = f"--init-from: {self.source} does not fit this run"
        for name in differing:
            its, ours = (settings.spell_value(layer.get(name, "unset")) for layer in (old, new))
            raise InputError(f"{refusal}: its {name} is {its}, and the run's is {ours}")
        try:
            QNetwork(config, spec).load_state_dict(self.weights)
        except InputError as error:
            raise InputError(f"{refusal}: {error}") from error
        networks = dict.fromkeys(("online", "target", "averaged"), self.weights)
        state: dict[str, Any] = {"optimizer": {"state": {}}, **networks}
        state |= dict.fromkeys(LEARNER_COUNTERS, 0)
        agent = encode_agent(config, spec, self.weights)
        return SavedLearner(LearnerReport(0, 0, 0), agent, encode(state))
