"""The interfaces of a task. To add one, subclass `Task` and list it in `actors.envs.TASKS`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from common.config import EnvConfig, EvaluatorConfig, ExploreConfig
from common.errors import InputError
from common.layers import Layer
from common.messages import EPISODE
from common.metrics import MeanReward, Metric
from common.spec import Spec

if TYPE_CHECKING:  # `flapx status` should not wait for Gymnasium
    import gymnasium

SCORED_EPISODES = 100


class StepResult(NamedTuple):
    """The result of one decision, with a row for each environment."""

    observations: np.ndarray
    """Preprocessed frames. Where an episode ended, this is its final frame, not a reset."""
    rewards: np.ndarray
    """The environment's own rewards, summed over the decision's frames."""
    frames: np.ndarray
    """How many frames the decision lasted."""
    points: np.ndarray
    """The score gained, in a task that keeps a score apart from the reward."""
    terminated: np.ndarray
    truncated: np.ndarray
    clearance: np.ndarray
    """How close the agent came to failing, in pixels; FAR if the task does not measure it."""
    lost_life: np.ndarray | bool = False
    """Whether a life was lost, in a game that has several."""


class VectorEnv(Protocol):
    """Many environments that step together.

    Unlike Gymnasium's, it never autoresets: an ended environment idles and reports 0 frames.
    """

    def __len__(self) -> int: ...

    def reset(self, indices: np.ndarray, /) -> np.ndarray:
        """Starts an episode in each of these environments, and returns their first frames."""

    def step(self, actions: np.ndarray) -> StepResult: ...

    def close(self) -> None: ...


class Preprocessor(ABC):
    """Turns one environment's observations into the frames that the network sees."""

    def reset(self) -> None:  # noqa: B027
        """Forgets the last episode."""

    def skip(self, observation: Any, /) -> None:  # noqa: B027
        """Is shown each observation that falls between two decisions."""

    @abstractmethod
    def __call__(self, observation: Any, info: dict[str, Any], /) -> np.ndarray:
        """Raises WrongObservation if the observation is not of the kind that it takes."""


class EpisodeStats:
    """Keeps the score, reward and length of the episode under way in each environment."""

    def __init__(self, envs: int) -> None:
        self.current = np.zeros(envs, EPISODE)

    def add(self, step: StepResult) -> None:
        self.current["score"] += step.points
        self.current["reward"] += step.rewards
        self.current["frames"] += step.frames

    def close(self, indices: np.ndarray) -> np.ndarray:
        episodes = self.current.take(indices)
        self.current[indices] = 0
        return episodes


class EvalProgress(NamedTuple):
    points: int
    terminations: int
    playing: int
    """The number of episodes still under way."""


@dataclass(frozen=True)
class EvalRules:
    """Decides the length of an evaluation round: by default, one episode per environment."""

    config: EvaluatorConfig
    decisions_per_sample: ClassVar[float] = 0.3
    """What learning from a sample costs, in decisions. A step of Python code costs the most."""

    @property
    def envs(self) -> int:
        return self.config.games

    def episodes(self, envs: int) -> int:
        return envs

    def can_end_early(self, progress: EvalProgress, best: Metric | None, hurry: bool) -> bool:
        """Rounds run to the end by default, since the episodes that end first are a biased sample.

        `best` is the best agent's result, if that agent outlasted its round.
        """
        return False

    def outlasted_round(self, skill: Metric) -> bool:
        """Whether too few of the round's episodes ended for a statistical test to show much."""
        return False

    def loses_to(self, skill: Metric, best: Metric) -> bool:
        """Compares a newer agent with a best one that outlasted its round."""
        return skill.rank < best.rank


class ScoringLimits(NamedTuple):
    """The limits on how much `flapx evaluate` plays."""

    episodes: int | None = None
    max_score: int | None = None
    seconds: float | None = None
    simulator: bool = False


class InputStyle(NamedTuple):
    """Describes how `flapx play --panel` draws the network's input."""

    value_names: Sequence[str] = ()
    as_rays: bool = False
    picture_size: tuple[int, int] | None = None
    """The height and width that a picture had before it was resized."""
    brightness: int = 1


class Task(ABC):
    """Makes a task's environments, and says how their episodes are scored and shown.

    Only the four abstract methods are required. A task must be cheap to make, so it imports heavy
    libraries inside its methods.
    """

    metric: ClassVar[type[Metric]] = MeanReward
    eval_rules: ClassVar[type[EvalRules]] = EvalRules

    def __init__(self, config: EnvConfig, isolation: str = "auto") -> None:
        self.config = config
        self.isolation = isolation

    # Training.

    @classmethod
    def default_settings(cls, given: Layer) -> Layer:
        """Returns the settings that apply unless the user names a preset."""
        return {"preset": "vector"}

    @abstractmethod
    def spec(self, explore: ExploreConfig) -> Spec: ...

    @abstractmethod
    def make_envs(self, seeds: Sequence[int]) -> VectorEnv:
        """Makes one environment per seed, for actors, the evaluator and `flapx evaluate`."""

    def make_training_envs(self, seeds: Sequence[int]) -> VectorEnv:
        """An actor's environments. It resets each as soon as it ends, which allows faster kinds."""
        return self.make_envs(seeds)

    def make_evaluation_envs(self, seeds: Sequence[int]) -> VectorEnv:
        """The environments in which the evaluator picks the best agent."""
        return self.for_scoring().make_envs(seeds)

    @property
    def env_bytes(self) -> int:
        """The memory that one environment takes, or 0 if it is negligible."""
        return 0

    @property
    def waits(self) -> bool:
        """Whether a step mostly waits, so that many actors can share a core."""
        return False

    # Playing frame by frame, as a loaded agent does.

    @abstractmethod
    def make_env(self, render: bool = False) -> gymnasium.Env: ...

    @abstractmethod
    def make_preprocessor(self, spec: Spec) -> Preprocessor: ...

    def spec_of_agent(self, saved: Spec, explore: ExploreConfig) -> Spec:
        """Defaults to the saved spec, so an agent loads even without its environment."""
        return saved

    @property
    def action_rule(self) -> str:
        return "hold"

    def frame_actions(self, action: Any) -> list[Any]:
        """Returns the action to take on each frame of one decision."""
        return [action] * self.config.frame_skip

    @property
    def sees_screen(self) -> bool:
        """Whether the agent takes `env.render()` in place of the observation."""
        return False

    def score_after(self, score: float, reward: float, info: dict[str, Any]) -> float:
        """Returns an episode's running score after one more step."""
        return score + reward

    # Scoring.

    def for_scoring(self, backend: str | None = None, max_score: int = 0) -> Self:
        """Returns the same task without the limits that apply only in training."""
        return self

    def scoring_limits(self, asked: ScoringLimits, comparing: bool) -> ScoringLimits:
        """Fills in defaults for the limits that the user did not give."""
        if asked.max_score or asked.simulator:
            raise InputError("--max-pipes and --simulator are only for Flappy Bird")
        default = None if asked.seconds else SCORED_EPISODES
        return asked._replace(episodes=asked.episodes or default)

    @property
    def scoring_envs(self) -> int:
        """How many environments `flapx evaluate` plays at once."""
        return 8

    # Showing.

    @property
    def title(self) -> str:
        return self.config.id

    @property
    def metric_title(self) -> str:
        return f"{self.metric.name} in {self.config.id}"

    @property
    def episode_cap(self) -> str:
        """The words that reports put after "episodes" if scoring truncates them."""
        return ""

    def describe_episodes(self, skill: Metric, episodes: np.ndarray) -> tuple[str, str]:
        """Returns what `flapx evaluate` played, and a remark to print after the spread."""
        return skill.describe_play(), ""

    def report_episodes(self, skill: Metric, episodes: np.ndarray) -> dict[str, Any]:
        """Returns the task's own keys for `flapx evaluate --json`."""
        return {"env": self.config.id}

    def action_names(self, spec: Spec) -> list[str]:
        return [f"action {env_action(spec, index)}" for index in range(spec.actions)]

    def input_style(self) -> InputStyle:
        return InputStyle()

    def score_digits(self) -> Sequence[Any] | None:
        """Returns pygame surfaces of the digits 0 to 9, if the task has its own."""
        return None

    def export_env_kwargs(self, env: gymnasium.Env) -> dict[str, Any]:
        """Returns the arguments that an ONNX export's user must give to `gymnasium.make`."""
        return {}

    def export_preprocessing(self, spec: Spec) -> tuple[dict[str, Any], list[str]]:
        """Returns the constants and steps that make an observation a frame, for an export."""
        return {}, ["The frame is the observation, flattened, as float32."]


def require_finite(observations: np.ndarray, env_id: str) -> np.ndarray:
    if observations.dtype.kind == "f" and not np.isfinite(observations).all():
        raise InputError(
            f"env.id: {env_id} gave an observation that is NaN or infinite, or beyond float32"
        )
    return observations


def env_action(spec: Spec, output: int) -> Any:
    """Returns the environment's action for the index of one of the network's outputs."""
    if (combined := spec.combined_actions) is None:
        return output + spec.first_action
    choices = np.add(np.unravel_index(output, combined.counts), combined.starts)
    return choices.astype(combined.dtype).reshape(combined.shape)
