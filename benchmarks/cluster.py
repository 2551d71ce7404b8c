"""One job of Pong on a cluster, through four changes and faults. What is lost, and what alerts?

    python -m benchmarks.cluster [--quick]

The nodes are network namespaces, so it needs root, iproute2, prometheus and SeaweedFS's `weed`.
The point is one unbroken run of about half an hour, so it starts over and does not resume. Each
line is saved as it comes.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.commands import as_flags
from benchmarks.results import RESULTS
from benchmarks.screens.scores import atari
from tests.e2e.clusters import Cluster, Job
from tests.e2e.harness import all_running, eventually, workers
from tests.e2e.network import Network, join
from tests.e2e.servers import S3, prometheus

RUN, MINUTES, SEED = "s3://runs/pong", 20, 301
CUT_OFF_SECONDS, PATIENCE = 60, 600

Status = dict[str, Any]


class FaultyRun:
    """The head has the store and Prometheus, and no CPUs. Each other node has one CPU."""

    def __init__(self, stack: ExitStack, minutes: float) -> None:
        self._home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._network = Network(stack)
        self._network.move_to_first_host()
        self._store = S3(self._home)
        self._store.start()
        stack.callback(self._store.kill)
        self._query = stack.enter_context(prometheus(self._home))
        self.cluster = stack.enter_context(Cluster(0, "10.77.0.1", **self._store.variables))
        self.add_node("--memory", 2**40)  # The learner prefers the largest node.
        for _ in range(2):
            self.add_node()
        self._flags = as_flags(atari("Pong") | {"minutes": minutes, "seed": SEED, "actors": 1})
        self._log = stack.enter_context((RESULTS / "cluster.txt").open("w", buffering=1))
        self._started, self._alerts, self._latest = time.time(), set(), {}
        self.submit()

    def add_node(self, *flags: object) -> None:
        join(self.cluster, self._network, self._home, 1, *flags)

    def submit(self) -> None:
        self.job = Job(self.cluster, RUN, *self._flags, read=self._store.read_status)

    def node_of(self, role: str) -> Any:
        worker = workers(self._latest, role)[-1]
        return next(node for node in self.cluster.nodes if node.holds(worker))

    def say(self, text: str) -> None:
        line = f"{time.time() - self._started:5.0f} s  {text}"
        for file in (None, self._log):
            print(line, file=file, flush=True)

    def until(self, condition: Callable[[Status], object]) -> Status:
        """Returns the first status that meets the condition, and reports alerts meanwhile."""

        def met() -> object:
            time.sleep(0.5)
            series = self._query('ALERTS{alertstate="firing"}')
            firing = {each["metric"]["alertname"] for each in series}
            for name in firing ^ self._alerts:
                self.say(f"{name} {'fires' if name in firing else 'ends'}")
            self._alerts, self._latest = firing, self._store.read_status(RUN)
            return self._latest and condition(self._latest)

        eventually(met, PATIENCE, lambda: f"{self.job.output}\n{self._latest}")
        return self._latest

    def until_alert(self, name: str) -> None:
        self.until(lambda _: name in self._alerts)

    def until_learning(self) -> Status:
        first = self.until(
            lambda now: now["state"] == "training" and now["stages"]["actor"]["rate"]
        )
        return self.until(lambda now: now["updates"] > first["updates"])

    @contextmanager
    def event(self, name: str, second: float) -> Iterator[None]:
        self.say(f"{name}, {_describe(self.until(lambda now: now['seconds'] >= second))}")
        yield
        self.say(f"learning, {_describe(self.until_learning())}")


def _describe(status: Status) -> str:
    score = "no score" if status["reward"] is None else f"score {status['reward']:.1f}"
    counts = f"{status['updates']:,} updates, {status['replay_transitions']:,} in replay"
    return f"at second {status['seconds']:.0f}: {counts}, {status['actors']} actors, {score}"


def cause_faults(run: FaultyRun, seconds: float, await_alerts: bool) -> None:
    with run.event("scaling to 2 actors", 0.1 * seconds):
        run.cluster.flapx("scale", RUN, 2)
        run.until(lambda now: now["actors"] == 2)

    with run.event("losing an actor's node", 0.2 * seconds):
        (node := run.node_of("actor")).unplug()
        run.until(lambda now: now["actors"] == 1)
    node.kill()
    if await_alerts:
        run.until_alert("FlapxActorsLost")
    run.add_node()
    run.say(f"the node is replaced, {_describe(run.until(all_running))}")

    with run.event("cutting the learner off", 0.57 * seconds):
        (node := run.node_of("learner")).unplug()
        back_at = time.time() + CUT_OFF_SECONDS
        run.until(lambda now: now["state"] == "paused")
    run.until(lambda _: time.time() > back_at)
    node.plug_in()
    if not all_running(run.until(lambda now: all_running(now) or node.process.poll() is not None)):
        run.add_node()  # Ray does not take back a node that it has declared dead.
    run.say(f"the node is back, {_describe(run.until(all_running))}")

    with run.event("stopping the job", 0.75 * seconds):
        run.say(f"stopped, {_describe(run.job.stop())}")
        if await_alerts:
            run.until_alert("FlapxDriverDown")
        print(run.job.output)
        run.say("submitting it again")
        run.submit()

    run.say(f"finished, {_describe(run.until(lambda now: now['state'] == 'finished'))}")
    run.job.wait("succeeded")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="Train 3 minutes; await no alerts.")
    quick = parser.parse_args().quick
    minutes = 3 if quick else MINUTES
    RESULTS.mkdir(exist_ok=True)
    with ExitStack() as stack:
        run = FaultyRun(stack, minutes)
        try:
            cause_faults(run, 60 * minutes, await_alerts=not quick)
        finally:
            print(run.job.output)
        run.say(run.cluster.run("flapx", "evaluate", RUN, "--episodes", 10))


if __name__ == "__main__":
    main()
