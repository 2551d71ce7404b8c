"""The learner's speed, alone and end to end, on a GPU if there is one. About 2 minutes.

    python -m benchmarks.learner [--serial] [--SECTION.SETTING VALUE] ...

By default it has the Nature CNN at a batch of 512. Alone, it gets one delivery again and again,
and does all else as in a run: copies, stacks, the target network, priorities and publishing.
"""

import tempfile
import time
from dataclasses import replace

from actors.envs import env_spec
from benchmarks.commands import as_flags, train
from benchmarks.supply.recording import ATARI, on_repeat, recorded_chunks
from common import layers, settings
from common.config import Config
from common.messages import Counts, SampleReply, SampleRequest
from deploy.cli import options
from deploy.runtime.executors import CallExecutor
from deploy.runtime.launchers import LocalLauncher
from deploy.runtime.process import flush_denormals, use_threads
from deploy.runtime.serial import LocalWeightStore
from learner.loop import Learner
from replay.server import ReplayServer

WORK = ATARI | {
    "network.kind": "nature-cnn",
    "learner.batch_size": 512,
    "learner.prefetch": 8,
    "learner.lr": 1e-4,
    "replay.capacity": 200_000,
    "replay.ratio": 1.4,
    "evaluator.share": 0,
    "minutes": 1,
}
SECONDS = 15


class CannedReplay:
    def __init__(self, config: Config) -> None:
        self._server = ReplayServer(config, env_spec(config), 0, Counts())
        chunks = on_repeat(recorded_chunks(config, 20_000))
        while not self._server.can_sample():
            self._server.insert(next(chunks))
        self._canned: SampleReply | None = None

    def sample(self, request: SampleRequest) -> SampleReply:
        if self._canned is not None:
            return self._canned
        reply = self._server.sample(request)
        self._canned = replace(reply, blocks=[]) if reply.samples else None
        return reply


def fitted(given: layers.Layer) -> Config:
    """Returns the settings that a run on this machine would have."""
    launcher, asked = LocalLauncher(), settings.from_preset(given)
    asked = settings.from_preset(given, gpu=launcher.survey(asked).device_for(asked) == "cuda")
    return launcher.fit(asked, env_spec(asked))


def samples_per_second_alone(config: Config, seconds: float = SECONDS) -> float:
    use_threads(config.learner.threads)
    flush_denormals(True)
    with CallExecutor() as calls:
        learner = Learner(
            config, env_spec(config), 0, CannedReplay(config), LocalWeightStore(), calls
        )

        def deliveries(count: int) -> int:
            before = learner.samples
            while learner.samples < before + count * config.samples_per_fetch:
                calls.returned.clear()
                learner.step() or calls.returned.wait()
            return learner.samples - before

        deliveries(2)
        samples, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            samples += deliveries(1)
    return samples / elapsed


def main() -> None:
    parser = options.Parser(description=__doc__)
    parser.add_argument("--serial", action="store_true", help="Run end to end without Ray.")
    options.add_settings(parser)
    arguments = parser.parse_args()
    config = fitted(given := layers.merge(WORK, options.given_settings(arguments)))
    print(f"alone on {config.learner.device}: {samples_per_second_alone(config):,.0f} samples/s")

    with tempfile.TemporaryDirectory() as run:
        flags = as_flags(given | {"replay.save": False}) + ["--serial"] * arguments.serial
        status = train(run, *flags)
    learner = status.stages["learner"]
    waiting = learner.waiting_seconds / (learner.waiting_seconds + learner.busy_seconds)
    print(
        f"end to end with {status.actors_wanted} actors: {status.samples / status.seconds:,.0f} "
        f"samples/s, {status.decisions / status.seconds:,.0f} decisions/s, "
        f"the learner waits {waiting:.0%}"
    )


if __name__ == "__main__":
    main()
