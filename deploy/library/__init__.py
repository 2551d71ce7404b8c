"""The functions of `import flapx`. Each turns its keywords into a call of `deploy.api`."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actors import SHIPPED
from common import layers, settings
from common.errors import InputError
from common.seeding import global_generators_kept
from deploy import api
from deploy.library import keywords
from deploy.library.stored_run import Run

if TYPE_CHECKING:
    from actors.agent import Agent
    from deploy.monitoring.status import Status

type Place = str | os.PathLike[str]
type Code = str | Callable[..., Any]
type Table = Mapping[str, Any]


def train(
    *,
    env: Code | Table | None = None,
    network: Code | Table | None = None,
    target: Code | None = None,
    head: Code | None = None,
    run_dir: Place | None = None,
    resume: bool | Place = False,
    init_from: Place | None = None,
    config: Place | None = None,
    serial: bool = False,
    callback: Callable[[Status], object] | None = None,
    progress: bool = True,
    **other_settings: Any,
) -> Run:
    """Trains an agent on this machine, as `flapx train` does, and returns its run.

    Args:
        env: An id, a function that makes an environment, or a table of the settings `env.*`.
        network: A name, a module, a function that makes the layers, or a table of `network.*`.
        target: A name, or a function that values the next state.
        head: A name, or a subclass of `Head`.
        run_dir: Where the run is kept; by default a new folder in runs/.
        resume: True to continue the run in `run_dir`, or the name or path of a checkpoint of it.
        init_from: A run or checkpoint whose agent's weights the new run starts from.
        config: A TOML file of settings, which the keywords override.
        serial: Whether to train repeatably, without Ray.
        callback: It is given the status twice a second. A true result stops and saves the run.
        progress: Whether to show the progress.
        other_settings: Such as `preset="state"`, `minutes=1` or `learner={"lr": 1e-3}`.
    """
    from deploy.library import driver_process
    from deploy.monitoring.display import suitable_display

    if callback is not None and not callable(callback):
        raise InputError(f"callback: it must be a function, not a {type(callback).__name__}")
    if resume and run_dir is None:
        raise InputError("resume: give the run to continue as run_dir")
    run_dir, init_from = (None if each is None else _path(each) for each in (run_dir, init_from))
    given = keywords.as_layer(env, network, target, head, other_settings)
    from_file = {} if config is None else settings.read_file(Path(config))
    earlier = keywords.stored_settings(run_dir if resume else init_from, given)
    named = layers.merge(from_file, keywords.with_names(given, earlier if resume else {}))
    checkpoint = None if not resume else "newest" if resume is True else _path(resume)
    options = {"run_dir": run_dir, "resume": checkpoint, "init_from": init_from, "serial": serial}
    with suitable_display() if progress else nullcontext() as display:
        objects = keywords.objects_named(earlier | named)
        return Run(driver_process.train(named, options, objects, display, callback))


def open_run(run_dir: Place) -> Run:
    """Opens a run that has ended, or is still training."""
    return Run(_path(run_dir))


def load_agent(
    run: Place = SHIPPED,
    *,
    env: Code | Table | None = None,
    network: Code | None = None,
    head: Code | None = None,
    target: Code | None = None,
) -> Agent:
    """Loads a run's best agent, or one checkpoint. By default it is the agent that flapx ships.

    A table as `env` changes the game, as in `env={"pipe_gap": 90}`. The keywords also take the
    objects that the run was given and could not store.
    """
    path = _path(run)
    with _leaving_no_trace(), keywords.lent_to(path, env, network, target, head) as changes:
        from actors import agent

        return agent.load_agent(path, changes)


def evaluate(
    run: Place = SHIPPED,
    *,
    episodes: int | None = None,
    max_pipes: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    simulator: bool = False,
    env: Code | Table | None = None,
    network: Code | None = None,
    head: Code | None = None,
    target: Code | None = None,
) -> dict[str, Any]:
    """Scores the agent that `load_agent` gives, and returns what `flapx evaluate --json` prints."""
    limits = keywords.within_limits(
        episodes=episodes, max_pipes=max_pipes, seconds=seconds, seed=seed
    )
    path = _path(run)
    with _leaving_no_trace(), keywords.lent_to(path, env, network, target, head) as changes:
        (card,) = api.evaluate([path], simulator=simulator, changes=changes, **limits)
        if card.interrupted:
            raise KeyboardInterrupt
        return card.as_dict()


def export(
    run: Place = SHIPPED,
    out: Place | None = None,
    *,
    decisions: int = api.CHECKED_DECISIONS,
    env: Code | None = None,
    network: Code | None = None,
    head: Code | None = None,
    target: Code | None = None,
) -> Path:
    """Writes the agent that `load_agent` gives as ONNX, by default to agent.onnx."""
    limits = keywords.within_limits(decisions=decisions)
    lent = keywords.lent_to(_path(run), env, network, target, head, may_change=False)
    with _leaving_no_trace(), lent as changes:
        if changes:
            raise InputError("env: an export is always of the game that the agent trained on")
        return api.export(_path(run), out=None if out is None else _path(out), **limits).file


def _path(place: Place) -> str:
    if not isinstance(place, str | os.PathLike) or not os.fspath(place):
        raise InputError(f"expected a run, a path or a URL, not {place!r}")
    return os.fspath(place)


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """Importing OpenCV sets variables, and making a game seeds the global generators."""
    variables = os.environ.copy()
    try:
        with global_generators_kept():
            yield
    finally:
        for name in os.environ.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(variables.items() - os.environ.items())
