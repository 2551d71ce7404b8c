"""Saves, prunes and reloads a run's checkpoints."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from actors.envs import env_spec, task_class
from common import checkpoint, settings
from common.checkpoint import AGENT, LEARNER, RESUMABLE, Checkpoint, Kind, Manifest, Name
from common.config import Config
from common.errors import InputError
from common.messages import Counts, Weights, WeightsId
from common.reports import LEARNER_COUNTERS, Best, LearnerReport, SavedLearner
from common.storage import Folder
from deploy.run import run_info
from deploy.run.history import HISTORY, History

FINALS_AND_BESTS_KEPT = 2  # A second final or best checkpoint is a fallback if one is damaged.

log = logging.getLogger("flapx")


@dataclass
class Resumed:
    """The state that a run resumes from. The defaults describe a new run."""

    seconds: float = 0.0
    counts: Counts = field(default_factory=Counts)
    learner: SavedLearner | None = None
    history: History = field(default_factory=History)
    best: Best | None = None


def load(run: Folder, name: str, config: Config) -> Resumed:
    def read(source: Checkpoint) -> Resumed:
        if LEARNER not in source.manifest.files:
            raise InputError(
                f"{source.folder.name} holds only the network that plays; "
                "resume from a periodic or final checkpoint"
            )
        try:
            manifest, history = source.manifest, History(source.read(HISTORY))
        except ValueError as error:
            raise checkpoint.Damaged(f"{source.folder}/{HISTORY} is not a history") from error
        history = _with_last_evaluation(history, run)
        resumed = Resumed(manifest.seconds, manifest.counts, _read_learner(source, config), history)
        log.info(
            "resuming from %s, at %s frames", source.folder.name, f"{manifest.counts.frames:,}"
        )
        return resumed

    def read_best(source: Checkpoint) -> Best:
        _require_of_this_run(source, config)
        manifest, tensors = source.manifest, source.load(AGENT)["weights"]
        try:
            skill = task_class(config.env.id).metric.from_stored(manifest.skill or ())
        except ValueError as error:
            problem = f"checkpoint {source.folder} is damaged: it has no score"
            raise checkpoint.Damaged(problem) from error
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        weights = Weights(WeightsId(0, manifest.updates), manifest.counts.decisions, arrays)
        return Best(weights, skill, agent_file=source.read(AGENT))

    if name == "newest" and not checkpoint.committed(run, RESUMABLE):
        log.info("this run has no checkpoint yet, so it starts from the beginning")
        resumed = Resumed()
    else:
        resumed = checkpoint.first_undamaged(checkpoint.find(run, name), read)
    if bests := checkpoint.committed(run, ["best"]):
        try:
            resumed.best = checkpoint.first_undamaged(bests, read_best)
        except checkpoint.Damaged as error:
            log.warning("%s; the best agent will be chosen anew", error)
    return resumed


def _read_learner(source: Checkpoint, config: Config) -> SavedLearner:
    from common.networks import QNetwork  # Only a resume needs torch in the driver.

    state = source.load(LEARNER)
    _require_of_this_run(source, config)
    QNetwork(config, env_spec(config)).load_state_dict(state["online"])  # It refuses a mismatch.
    counters = LearnerReport(*(state[name] for name in LEARNER_COUNTERS))
    return SavedLearner(counters, source.read(AGENT), source.read(LEARNER))


def _with_last_evaluation(saved: History, run: Folder) -> History:
    """Prefers the run's own history if it only adds the evaluation after the final checkpoint."""
    with suppress(FileNotFoundError, ValueError):
        latest = History(run.read(HISTORY))
        if latest["progress"].to_record() == saved["progress"].to_record():
            return latest
    return saved


def _require_of_this_run(source: Checkpoint, config: Config) -> None:
    """Refuses another run's weights, which may fit but have learned other rewards or inputs."""
    if difference := run_info.first_difference(
        settings.build(source.load(AGENT)["config"]), config
    ):
        name, its, ours = difference
        raise InputError(
            f"checkpoint {source.folder} is not of this run: its {name} is {its}, "
            f"and the run's is {ours}"
        )


class Inventory(NamedTuple):
    count: int = 0  # type: ignore[assignment]
    bytes: int = 0
    saved_at: float | None = None
    """When the newest resumable checkpoint was saved."""


class CheckpointWriter:
    def __init__(self, run: Folder, config: Config, start: int) -> None:
        self._run = run
        self._config = config
        self._start = start
        names = checkpoint.checkpoint_names(run, RESUMABLE)
        self._numbers = count(1 + max((n.number for n in names if n.start == start), default=0))
        self._manifests: dict[str, Manifest] = {}
        """The undamaged checkpoints by name, cached because each read of storage is a request."""
        for folder in checkpoint.committed(run, [*RESUMABLE, "best"]):
            with suppress(checkpoint.Damaged):
                self._manifests[folder.name] = Checkpoint(folder).manifest
        self._unremovable: set[str] = set()
        self.inventory = self._take_inventory()

    def save(
        self, kind: Kind, seconds: float, counts: Counts, learner: SavedLearner, history: bytes
    ) -> str:
        manifest = Manifest(
            saved_at=time.time(), seconds=seconds, counts=counts, updates=learner.counters.updates
        )
        files = {AGENT: learner.agent_file, LEARNER: learner.learner_file, HISTORY: history}
        return self._commit(kind, manifest, files)

    def save_best(self, best: Best, seconds: float, counts: Counts) -> str:
        manifest = Manifest(
            saved_at=time.time(),
            seconds=seconds,
            counts=counts,
            updates=best.weights.id.version,
            skill=best.skill.stored(),
        )
        return self._commit("best", manifest, {AGENT: best.agent_file})

    def forget_missing(self) -> set[str]:
        """Forgets the checkpoints that someone else has removed. Returns the kinds that remain."""
        present = (self._run / "checkpoints").names()
        self._manifests = {
            name: saved for name, saved in self._manifests.items() if name in present
        }
        self.inventory = self._take_inventory()
        return {name.rpartition("-")[2] for name in self._manifests}

    def _commit(self, kind: Kind, manifest: Manifest, files: dict[str, bytes]) -> str:
        name = Name(self._start, next(self._numbers), kind)
        try:
            written = checkpoint.write(self._run / "checkpoints" / str(name), manifest, files)
        except OSError:
            with suppress(OSError):  # On a full disk, this frees the partial checkpoint's space.
                self._remove(str(name))
            raise
        self._manifests[str(name)] = written
        self._prune(kind, name)
        self.inventory = self._take_inventory()
        return str(name)

    def _prune(self, kind: Kind, newest: Name) -> None:
        """Removes old checkpoints of this kind, once the new one has been committed."""
        keep = self._config.checkpoint.keep if kind == "periodic" else FINALS_AND_BESTS_KEPT
        names = checkpoint.checkpoint_names(self._run, [kind])
        kept = {*[name for name in names if str(name) in self._manifests][:keep]}
        for old in {str(name) for name in names if name < newest and name not in kept}:
            try:
                self._remove(old)
            except OSError as error:  # The new checkpoint is still saved.
                if old not in self._unremovable:
                    log.warning("could not remove the old checkpoint %s: %s", old, error)
                self._unremovable.add(old)

    def _remove(self, name: str) -> None:
        # The manifest goes first, so that a crash here leaves nothing that looks committed.
        (self._run / "checkpoints" / name).remove(checkpoint.MANIFEST)
        self._manifests.pop(name, None)
        (self._run / "checkpoints").remove_folder(name, [AGENT, LEARNER, HISTORY])

    def _take_inventory(self) -> Inventory:
        manifests = self._manifests.values()
        return Inventory(
            len(manifests),
            sum(file.size for manifest in manifests for file in manifest.files.values()),
            max((m.saved_at for m in manifests if LEARNER in m.files), default=None),
        )
