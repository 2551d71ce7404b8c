"""Steps many copies of a Gymnasium environment: in turn, or each in its own thread or process."""

import multiprocessing
import multiprocessing.util
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from actors.envs.base import Preprocessor, StepResult, require_finite
from actors.envs.calls import EnvCall, explain_failure
from common.config import FAR
from common.errors import EnvFailure, InputError

LARGEST_REWARD = 1e100  # a confidence interval needs the square, which must stay finite
CLOSE_SECONDS = 5

Row = tuple[np.ndarray, float, int, int, bool, bool, int, bool]
"""One environment's row of a StepResult."""


class EnvRunner:
    """Plays decisions in one environment, and preprocesses what it shows."""

    def __init__(
        self,
        env_id: str,
        env: gymnasium.Env,
        preprocessor: Preprocessor,
        frame_actions: Callable[[int], list[Any]],
    ) -> None:
        """`frame_actions` turns the index of a network's output into the action of each frame."""
        self.env = env
        self._env_id = env_id
        self._preprocessor = preprocessor
        self._frame_actions = frame_actions

    def reset(self, seed: int | None) -> np.ndarray:
        observation, info = reset_env(self.env, self._env_id, seed)
        self._preprocessor.reset()
        return self._observe(observation, info)

    def decide(self, output: int) -> Row:
        total, frames, points, nearest = 0.0, 0, 0, FAR
        actions, lives = self._frame_actions(output), self._lives()
        for action in actions:
            observation, reward, terminated, truncated, info = self.env.step(action)
            scored, clearance = self._points_and_clearance(observation, info)
            total += reward if type(reward) is float else self._as_number(reward)
            frames, points, nearest = frames + 1, points + scored, min(nearest, clearance)
            if terminated or truncated or frames == len(actions):
                break
            self._preprocessor.skip(observation)
        frame = self._observe(observation, info)
        lost_life = self._lives() < lives
        return frame, total, frames, points, bool(terminated), bool(truncated), nearest, lost_life

    def _lives(self) -> int:
        return 0

    def _as_number(self, reward: Any) -> float:
        try:
            return float(np.asarray(reward).item())
        except (TypeError, ValueError) as error:
            given = f"one of shape {np.shape(reward)}" if np.ndim(reward) else repr(reward)[:60]
            raise InputError(
                f"env.id: a reward must be one number, but {self._env_id} gave {given}"
            ) from error

    def _points_and_clearance(self, values: np.ndarray, info: dict) -> tuple[int, int]:
        return 0, FAR

    def _observe(self, observation: Any, info: dict) -> np.ndarray:
        return self._preprocessor(observation, info)


def reset_env(env: gymnasium.Env, env_id: str, seed: int | None) -> tuple[Any, dict[str, Any]]:
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise InputError(
            f"env.id: {env_id} has the old Gym interface; reset() must return (observation, info)"
        )
    return result


def require_finite_rewards(rewards: np.ndarray, env_id: str) -> np.ndarray:
    if not (np.abs(rewards) < LARGEST_REWARD).all():
        raise InputError(
            f"env.id: {env_id} gave a reward that is NaN or infinite, or beyond {LARGEST_REWARD:g}"
        )
    return rewards


def seed_global_generators(seed: int) -> None:
    """Many environments draw from these, and not from their own `np_random`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


class GymVectorEnv:
    """Steps the environments one after another, in the calling thread."""

    def __init__(
        self, env_id: str, make_runner: Callable[[], EnvRunner], seeds: Sequence[int]
    ) -> None:
        self._env_id = env_id
        self._call = EnvCall(env_id)
        self._unused_seeds = dict(enumerate(seeds))
        self._ended: dict[int, Row] = {}
        """The row that each environment repeats from its episode's end until it is reset."""
        self._size = len(seeds)
        self._start(make_runner, seeds)

    def __len__(self) -> int:
        return self._size

    def reset(self, indices: np.ndarray) -> np.ndarray:
        seeds = {int(index): self._unused_seeds.pop(index, None) for index in indices}
        for index in seeds:
            self._ended.pop(index, None)
        return require_finite(np.stack([*self._run("reset", seeds).values()]), self._env_id)

    def step(self, actions: np.ndarray) -> StepResult:
        playing = {i: action for i, action in enumerate(actions.tolist()) if i not in self._ended}
        rows = self._ended | self._run("decide", playing)
        in_order = (rows[index] for index in range(self._size))
        result = StepResult(*map(np.array, zip(*in_order, strict=True)))
        for index in np.flatnonzero(result.terminated | result.truncated).tolist():
            self._ended[index] = rows[index][0], 0.0, 0, 0, False, False, FAR, False
        require_finite_rewards(result.rewards, self._env_id)
        require_finite(result.observations, self._env_id)
        return result

    def close(self) -> None:
        for runner in self._runners:
            runner.env.close()

    def _start(self, make_runner: Callable[[], EnvRunner], seeds: Sequence[int]) -> None:
        self._runners = []
        for _ in seeds:
            with self._call:
                self._runners.append(make_runner())

    def _run(self, method: str, arguments: dict[int, Any]) -> dict[int, Any]:
        """Calls a method of each of these runners, with its argument."""
        results = {}
        for index, argument in arguments.items():
            with self._call:
                results[index] = getattr(self._runners[index], method)(argument)
        return results


class ThreadConnection:
    """One end of a pipe between threads. A real pipe's pickling would cost more than most steps."""

    def __init__(self, incoming: SimpleQueue[Any], outgoing: SimpleQueue[Any]) -> None:
        self._incoming = incoming
        self.send = outgoing.put

    def recv(self) -> Any:
        if (message := self._incoming.get()) is EOFError:
            self._incoming.put(EOFError)  # It stays closed.
            raise EOFError
        return message

    def close(self) -> None:
        self.send(EOFError)


Pipe = Connection | ThreadConnection


class ThreadedVectorEnv(GymVectorEnv):
    """Steps all environments at once, so that the time that they spend waiting overlaps."""

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        for worker in self._workers:
            worker.join(CLOSE_SECONDS)

    def _start(self, make_runner: Callable[[], EnvRunner], seeds: Sequence[int]) -> None:
        self._pipes, self._workers = [], []
        for seed in seeds:
            pipe, worker = self._launch(make_runner, seed)
            self._pipes.append(pipe)
            self._workers.append(worker)
            self._receive(pipe)  # One at a time, since making them need not be thread-safe.

    def _launch(self, make_runner: Callable[[], EnvRunner], seed: int) -> tuple[Pipe, Any]:
        requests: SimpleQueue[Any] = SimpleQueue()
        answers: SimpleQueue[Any] = SimpleQueue()
        arguments = ThreadConnection(requests, answers), self._env_id, make_runner
        thread = threading.Thread(target=_serve, args=arguments, daemon=True)
        thread.start()
        return ThreadConnection(answers, requests), thread

    def _run(self, method: str, arguments: dict[int, Any]) -> dict[int, Any]:
        for index, argument in arguments.items():
            with suppress(ConnectionError):  # Receiving will find out why.
                self._pipes[index].send((method, argument))
        # The last to start is likely the last to end, so waiting for it first saves wake-ups.
        answers = {index: self._receive(self._pipes[index]) for index in reversed(arguments)}
        return {index: answers[index] for index in arguments}

    def _receive(self, pipe: Pipe) -> Any:
        with self._call:
            try:
                answer = pipe.recv()
            except (EOFError, ConnectionError) as error:
                raise EnvFailure(f"{self._env_id} crashed the process that it ran in") from error
        if isinstance(answer, BaseException):
            raise answer
        return answer


class ProcessVectorEnv(ThreadedVectorEnv):
    """Gives each environment a process, so that none can disturb another."""

    def _launch(self, make_runner: Callable[[], EnvRunner], seed: int) -> tuple[Pipe, Any]:
        context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
        # Each process would otherwise import this anew, which takes a second.
        context.set_forkserver_preload(["actors.envs.gym"])
        picklable = CloudpickleWrapper(make_runner)  # type: ignore[type-var]
        pipe, far_end = multiprocessing.Pipe()
        arguments = far_end, self._env_id, picklable, seed
        process = context.Process(target=_serve_in_process, args=arguments)
        with far_end, _without_main_module():
            process.start()
        # At exit Python waits for its child processes, and these wait for their pipes to close.
        multiprocessing.util.Finalize(self, _end_process, (pipe, process), exitpriority=0)
        return pipe, process


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A new process would run the user's script again, though cloudpickle sends all it needs."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _end_process(pipe: Connection, process: Any) -> None:
    pipe.close()
    process.join(CLOSE_SECONDS)
    process.kill()


def _serve(pipe: Pipe, env_id: str, make_runner: Callable[[], EnvRunner]) -> None:
    """Answers calls until the pipe closes. An error is sent back, and ends it."""
    if sys.platform == "linux":
        # Waking up would otherwise interrupt the thread that holds the GIL, only to wait for it.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with closing(pipe), suppress(ConnectionError):
        try:
            runner = make_runner()
            with runner.env:
                pipe.send(None)
                while request := _next_request(pipe):
                    pipe.send(getattr(runner, request[0])(request[1]))
        except BaseException as error:
            pipe.send(explain_failure(env_id, error))


def _next_request(pipe: Pipe) -> tuple[str, Any] | None:
    with suppress(EOFError, ConnectionError):
        return pipe.recv()
    return None


def _serve_in_process(
    pipe: Connection, env_id: str, make_runner: Callable[[], EnvRunner], seed: int
) -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        time.sleep(CLOSE_SECONDS)  # An environment that is not hung closes itself meanwhile.
        os._exit(1)

    # A signal to the whole process group must leave the run time to save.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    seed_global_generators(seed)
    _serve(pipe, env_id, make_runner)


VECTOR_ENVS: dict[str, type[GymVectorEnv]] = {
    "none": GymVectorEnv,
    "threads": ThreadedVectorEnv,
    "processes": ProcessVectorEnv,
}
