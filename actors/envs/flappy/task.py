"""Flappy Bird as a task. numba, OpenCV and pygame are slow to import, so methods import them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from actors.envs.base import InputStyle, Preprocessor, ScoringLimits, Task, VectorEnv
from actors.envs.flappy import rules
from actors.envs.flappy.scoring import FlappyEvalRules, PipesPerDeath
from common.config import EnvConfig, ExploreConfig
from common.layers import Layer
from common.metrics import Metric
from common.plugins import check_game_is_installed
from common.spec import Spec
from common.text import counted

if TYPE_CHECKING:
    import gymnasium

SCORED_SECONDS, SCORED_EPISODES, SCORED_PIPES = 60, 10, 1000
REAL_SCREEN_BYTES = 1_500_000  # the memory of one real game that renders, with its sprites

# Each (centre, scale) pair spreads a value over about -2 to 2 in ordinary flight.
_PIPE = {"x": (0.5, 4.0), "gap top": (0.26, 12.0), "gap bottom": (0.46, 12.0)}
_BIRD = {"bird y": (0.35, 12.0), "velocity": (0.0, 2.0)}
VALUES = {
    "state12": {f"pipe {n} {name}": scaling for n in (1, 2, 3) for name, scaling in _PIPE.items()}
    | _BIRD
    | {"rotation": (0.2, 4.0)},
    "state5": _BIRD
    | {"to next pipe": (0.1, 6.0), "gap top": _PIPE["gap top"], "gap bottom": _PIPE["gap bottom"]},
    "lidar": {f"ray {n}": (0.6, 3.0) for n in range(rules.RAYS)},
}


class FlappyTask(Task):
    metric = PipesPerDeath
    eval_rules = FlappyEvalRules

    # Training.

    @classmethod
    def default_settings(cls, given: Layer) -> Layer:
        return {}

    def spec(self, explore: ExploreConfig) -> Spec:
        config, flap_chance = self.config, explore.flap_chance
        if self.sees_screen or not config.simulated:
            check_game_is_installed()  # fail here, not in a worker that takes seconds to start
        if flap_chance is None:  # aim for level flight; 0.5 would pin the bird to the ceiling
            flap_chance = 0.055 * config.frame_skip
        random_policy = (1 - flap_chance, flap_chance)
        if self.sees_screen:
            return Spec(config.size, "uint8", random_policy, scale=(1 / 255,))
        center, scale = zip(*VALUES[config.observation].values(), strict=True)
        return Spec((len(center),), "float32", random_policy, center, scale)

    def make_envs(self, seeds: Sequence[int], looks: Sequence[EnvConfig] = ()) -> VectorEnv:
        if self.config.simulated:
            from actors.envs.flappy.simulator import SimulatedFlappy

            return SimulatedFlappy(self.config, seeds, looks=looks)
        from actors.envs.flappy.real import RealFlappy

        return RealFlappy(self.config, seeds, looks)

    def make_training_envs(self, seeds: Sequence[int]) -> VectorEnv:
        return self.make_envs(seeds, rules.every_look(self.config) if self.config.any_look else ())

    def make_evaluation_envs(self, seeds: Sequence[int]) -> VectorEnv:
        """The best agent must be the best in all the looks that it is trained for."""
        return self.for_scoring().make_training_envs(seeds)

    @property
    def env_bytes(self) -> int:
        return REAL_SCREEN_BYTES if self.sees_screen and not self.config.simulated else 0

    # Playing frame by frame.

    def make_env(self, render: bool = False) -> gymnasium.Env:
        from actors.envs.flappy.real import make_env

        return make_env(self.config, render)

    def make_preprocessor(self, spec: Spec) -> Preprocessor:
        from actors.envs.flappy.observations import FlappyPreprocessor

        return FlappyPreprocessor(self.config)

    def spec_of_agent(self, saved: Spec, explore: ExploreConfig) -> Spec:
        return self.spec(explore)

    @property
    def action_rule(self) -> str:
        return self.config.action_rule

    def frame_actions(self, action: int) -> list[int]:
        return rules.frame_actions(self.config, action)

    @property
    def sees_screen(self) -> bool:
        return self.config.observation == "pixels"

    def score_after(self, score: float, reward: float, info: dict[str, Any]) -> float:
        return info["score"]

    # Scoring.

    def for_scoring(self, backend: str | None = None, max_score: int = 0) -> Self:
        limits = {"score_limit": max_score, "frame_limit": 0}
        changes = limits | {"backend": backend or self.config.backend}
        return type(self)(self.config.model_copy(update=changes))

    def scoring_limits(self, asked: ScoringLimits, comparing: bool) -> ScoringLimits:
        # In equal time a faster network would fly further, so runs are compared on equal episodes.
        if asked.episodes or asked.max_score or (comparing and not asked.seconds):
            episodes, pipes = asked.episodes or SCORED_EPISODES, asked.max_score or SCORED_PIPES
            return asked._replace(episodes=episodes, max_score=pipes)
        return asked._replace(seconds=asked.seconds or SCORED_SECONDS)

    @property
    def scoring_envs(self) -> int:
        """Uses enough games to share a forward pass, but few enough that each gets far."""
        return 64 if self.config.simulated else 8

    # Showing.

    @property
    def title(self) -> str:
        game = "the simulator" if self.config.simulated else "the real game"
        gap = self.config.pipe_gap
        return game if gap == EnvConfig().pipe_gap else f"{game} with a gap of {gap}"

    @property
    def metric_title(self) -> str:
        return self.metric.name

    @property
    def episode_cap(self) -> str:
        return f" of up to {self.config.score_limit:,} pipes" if self.config.score_limit else ""

    def describe_episodes(self, skill: Metric, episodes: np.ndarray) -> tuple[str, str]:
        played = f"{skill.describe_play()} in {counted(len(episodes), 'episode')}{self.episode_cap}"
        alive = len(episodes) - skill.counts()["deaths"]
        remark = f" ({alive:,} ended with the bird alive)" if alive else ""
        return played, f"{remark}; mean reward {episodes['reward'].mean():,.1f}"

    def report_episodes(self, skill: Metric, episodes: np.ndarray) -> dict[str, Any]:
        return skill.counts() | {
            "pipes_per_death": skill.value,
            "mean_score": float(episodes["score"].mean()),
            "best_score": int(episodes["score"].max()),
            "game": "simulator" if self.config.simulated else "real",
            "pipe_gap": self.config.pipe_gap,
            "max_pipes": self.config.score_limit or None,
        }

    def action_names(self, spec: Spec) -> list[str]:
        return ["coast", "flap"]

    def input_style(self) -> InputStyle:
        top, bottom, left, right = self.config.crop
        return InputStyle(
            value_names=list(VALUES.get(self.config.observation, ())),
            as_rays=self.config.observation == "lidar",
            picture_size=(bottom - top, right - left),
            brightness=2 if self.config.subtract_background else 1,  # differences are faint
        )

    def score_digits(self) -> Sequence[Any]:
        from actors.envs.flappy.pictures import load_surfaces

        return load_surfaces(self.config)["numbers"]

    def export_env_kwargs(self, env: gymnasium.Env) -> dict[str, Any]:
        assert env.spec is not None
        return env.spec.kwargs

    def export_preprocessing(self, spec: Spec) -> tuple[dict[str, Any], list[str]]:
        from actors.envs.flappy.observations import describe_preprocessing

        return describe_preprocessing(self.config) or super().export_preprocessing(spec)
