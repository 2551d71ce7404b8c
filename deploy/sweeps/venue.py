"""Where a sweep takes place, and whether it can."""

from collections.abc import Sequence
from dataclasses import dataclass

from common.errors import InputError
from common.storage import Folder
from deploy.hosting.machine import Machine, require_memory, usable_memory
from deploy.plan import require_lasting
from deploy.run import sweep_index
from deploy.run.claim import is_unused
from deploy.sweeps.design import Trial


@dataclass(frozen=True)
class Venue:
    run_dir: str
    """As the user would type it."""
    cluster: bool
    parallel: int | None
    gpu_share: float

    def folder(self) -> Folder:
        """Refuses a place where trials would be lost, or would mix with something else."""
        folder = Folder.at(self.run_dir)
        if not (sweep_index.exists(folder) or is_unused(folder)):
            raise InputError(f"{folder} is not empty, and holds no sweep; choose another --run-dir")
        require_lasting(self.run_dir if self.cluster else str(folder))
        return folder

    def require_memory(self, trials: Sequence[Trial]) -> None:
        """A cluster's nodes are not known yet, so there each trial checks its own."""
        if self.cluster:
            return
        largest = max((trial.variant for trial in trials), key=lambda each: each.bytes)
        machine = Machine(cores=1, memory=usable_memory(), has_gpu=False)
        try:
            require_memory(machine, largest.replay_bytes, processes=1, work=largest.work)
        except InputError as error:
            raise InputError(f"{error}; in the trial {largest.label}") from error
