"""Serves a run's status to Prometheus."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Self

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from common.errors import InputError
from deploy.monitoring.status import Status

DEFAULT_PORTS = range(9470, 9480)

Value = float | Mapping[str, float] | None
"""A mapping gives one series for each value of the metric's label."""


class Exporter:
    def __init__(self, host: str, port: int | None) -> None:
        self.status: Status | None = None
        self._highest: dict[tuple[str, ...], float] = {}
        registry = CollectorRegistry()
        registry.register(self)
        for candidate in [*DEFAULT_PORTS, 0] if port is None else [port]:
            try:
                self._server, _ = start_http_server(candidate, host, registry)
                break
            except (OSError, UnicodeError) as error:
                problem = f"cannot listen on {host}:{candidate}: {error}"
        else:
            raise InputError(f"metrics_port, metrics_host: {problem}")
        self.url = (
            f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_port}/metrics"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Metric]:
        if (status := self.status) is None:
            return
        for name, text, value, label in readings(status):
            is_counter = name.endswith("_total")
            kind = CounterMetricFamily if is_counter else GaugeMetricFamily
            family = kind(f"flapx_{name}", text, labels=["run", label] if label else ["run"])
            for key, number in value.items() if isinstance(value, Mapping) else [("", value)]:
                if number is not None:
                    number = self._never_lower(number, name, key) if is_counter else number
                    family.add_metric([status.run, key] if label else [status.run], number)
            yield family

    def _never_lower(self, value: float, *series: str) -> float:
        """Hides the drop after a learner restart, which Prometheus would read as a reset to 0."""
        self._highest[series] = max(value, self._highest.get(series, 0))
        return self._highest[series]


def readings(status: Status) -> Iterator[tuple[str, str, Value, str | None]]:
    """Yields each metric's name, help, value and label. Names ending in _total are counters."""

    def by_stage(field: str) -> Value:
        return {role: getattr(stage, field) for role, stage in status.stages.items()}

    saved_at = status.checkpoint_saved_at
    age = None if saved_at is None else time.time() - saved_at
    left = math.inf if status.seconds_left is None else status.seconds_left
    plain: list[tuple[str, str, Value]] = [
        ("frames_total", "Game frames played in training.", status.frames),
        ("decisions_total", "Decisions made in training.", status.decisions),
        ("episodes_total", "Training episodes ended.", status.episodes),
        ("training_seconds_total", "Time spent training.", status.seconds),
        ("training_left_seconds", "Time until the run's budget is spent.", left),
        ("learner_updates_total", "Gradient updates.", status.updates),
        ("learner_samples_total", "Transitions learned from.", status.samples),
        ("learner_target_syncs_total", "Copies to the target network.", status.target_syncs),
        ("learner_loss", "Mean loss of the latest updates.", status.loss),
        ("learner_q", "Mean Q-value of the latest samples.", status.q),
        ("learner_learning_rate", "The optimiser's learning rate.", status.lr),
        ("actors", "Actors that are running.", status.actors),
        ("actors_wanted", "Actors that the run should have.", status.actors_wanted),
        ("epsilon", "Mean chance of a random action.", status.epsilon),
        ("weight_lag_updates", "Age of the weights behind the latest chunk.", status.weight_lag),
        ("replay_transitions", "Transitions in replay.", status.replay_transitions),
        ("replay_bytes", "Bytes that the replay server holds.", status.replay_bytes),
        ("replay_ratio", "Samples per transition inserted, lately.", status.replay_ratio),
        ("episode_reward", "Mean game reward of the last 100 training episodes.", status.reward),
        ("checkpoints", "Checkpoints kept.", status.checkpoints),
        ("checkpoint_bytes", "Size of the checkpoints kept.", status.checkpoint_bytes),
        ("checkpoint_last_success_timestamp_seconds", "When the newest was saved.", saved_at),
        ("checkpoint_age_seconds", "Age of the newest checkpoint.", age),
    ]
    yield from ((*reading, None) for reading in plain)
    for name, text, field in [
        ("stage_items_total", "Decisions, transitions or updates handled.", "items"),
        ("stage_busy_seconds_total", "Time that a stage's workers worked.", "busy_seconds"),
        ("stage_waiting_seconds_total", "Time that they waited for others.", "waiting_seconds"),
        ("stage_restarts_total", "Workers replaced.", "restarts"),
    ]:
        yield name, text, by_stage(field), "stage"
    if status.metric.episode_field == "score":
        yield "episode_score", "Mean score of the last 100 training episodes.", status.score, None
    skills = {agent: skill.value for agent, skill in status.skills.items()}
    text = f"{status.metric.name.capitalize()} in greedy play."
    yield f"evaluation_{status.metric.prometheus_name}", text, skills, "agent"
    yield "save_failures_total", "Failed writes to the run directory.", status.save_failures, "what"
