"""Every setting, with its type, limits and meaning.

The values here are the base that presets are laid over, and `Config()` is the default preset. A
stored run takes the base value of any setting that is newer than it, so that must keep the old
behaviour.
"""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from common import layers
from common.plugins import is_own

WITHOUT_PRESET = "without preset"
"""A validation context for settings that are complete, such as a stored run's."""
FLAPPY_BIRD = "FlappyBird-v0"
FLAPPY_ONLY = {
    "env": {
        *("backend", "action_rule", "crop", "frame_max", "subtract_background", "threshold"),
        *("pipe_gap", "bird_color", "pipe_color", "background", "score_limit"),
        "closeness_penalty",
    },
    "reward": {"pipe", "near_miss", "near_miss_pixels"},
    "explore": {"flap_chance"},
    "evaluator": {"deaths", "pipes"},
}
SCREEN_WIDTH, SCREEN_HEIGHT = 288, 512
MOST_ACTORS = 4096
FAR = 50  # pixels from a pipe, beyond which the distance is not measured
BAND_ROWS = 2  # of the picture, in each band of the band CNN
LEAST_SIDES = {"band-cnn": 12, "small-cnn": 12, "nature-cnn": 36}


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):  # which would pass for 1 or 0
        raise ValueError("input should be a number")
    return value


def _whole_number(value: Any) -> Any:
    """Lets a count be typed as 1e6."""
    if isinstance(value, str) and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return _not_boolean(value)


def _split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _sides(value: Any) -> Any:
    """Lets one number stand for a square."""
    sides = _split_commas(value) if isinstance(value, str | list | tuple) else [value]
    return [*sides, *sides] if len(sides) == 1 else sides


def plain_id(env_id: str) -> str:
    return env_id.removeprefix("flappy_bird_gymnasium:")


def _built_in_or_own(*names: str) -> Any:
    """A setting that also takes a function or class of the user's own."""
    own = r"[\w.]+:\w+"
    return Field(pattern=f"^({'|'.join([*names, own])})$", examples=[*names, "MODULE:NAME"])


Whole = Annotated[int, BeforeValidator(_whole_number)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Side = Annotated[Whole, Field(ge=12, le=256)]
Rectangle = Annotated[tuple[Whole, Whole, Whole, Whole], BeforeValidator(_split_commas)]
Count = Annotated[Whole, Field(ge=0, le=2**53)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Reward = Annotated[Real, Field(ge=-1e9, le=1e9)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class EnvConfig(Section):
    id: Annotated[str, AfterValidator(plain_id)] = FLAPPY_BIRD
    """Any Gymnasium environment with discrete actions; module:Name-v0 for one of your own."""
    backend: Literal["auto", "simulator", "real"] = "auto"
    """What to train on; auto is the simulator for Flappy Bird."""
    observation: Literal["pixels", "state12", "state5", "lidar", "vector", "image"] = "pixels"
    """The game's screen, its 12 values, 5 made from those or its rays; or another's own."""
    frame_skip: Whole = Field(default=3, ge=1, le=16)
    """Frames per decision."""
    action_rule: Literal["tap", "hold"] = "tap"
    """Flap on a decision's first frame and coast, or flap on all of them."""
    stack: Whole = Field(default=4, ge=1, le=16)
    """How many of the latest observations the network sees."""
    crop: Rectangle = (0, 404, 0, 288)
    """The part of the screen to keep: top,bottom,left,right."""
    size: Annotated[tuple[Side, Side], BeforeValidator(_sides)] = (84, 84)
    """Of the resized picture: height,width, or one number for a square."""
    frame_max: bool = False
    """Take the maximum of this and the previous decision's screen."""
    subtract_background: bool = True
    """Keep only each pixel's distance from the empty scene."""
    threshold: Whole = Field(default=0, ge=0, le=255)
    """Make pixels of at least this level white and the rest black; 0 is off."""
    closeness_penalty: bool = False
    """Play pixels with the game's lidar on, whose reward is -0.5 on each frame near a pipe."""
    pipe_gap: Whole = Field(default=100, ge=25, le=230)
    """Height of the opening in each pipe."""
    bird_color: Literal["yellow", "blue", "red"] = "yellow"
    """The bird's sprite."""
    pipe_color: Literal["green", "red"] = "green"
    """The pipes' sprite."""
    background: Literal["day", "night", "none"] = "day"
    """The picture behind the pipes."""
    score_limit: Count = 0
    """Cut a training episode off at this many pipes; 0 is never."""
    frame_limit: Count = 0
    """Cut a training episode off at this many frames (any, in another environment); 0 is off."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_flappy == (self.observation in ("vector", "image")):
            advice = "give an env.id" if self.is_flappy else "leave out the preset"
            raise ValueError(f"env.observation {self.observation} is not for {self.id!r}; {advice}")
        top, bottom, left, right = self.crop
        if not (0 <= top < bottom <= SCREEN_HEIGHT and 0 <= left < right <= SCREEN_WIDTH):
            raise ValueError(f"env.crop must lie within 0,{SCREEN_HEIGHT},0,{SCREEN_WIDTH}")
        height, width = self.size
        if bottom - top < height or right - left < width:
            raise ValueError(f"env.crop must be at least env.size: {height} high and {width} wide")
        for name in ("frame_max", "threshold", "closeness_penalty"):
            if getattr(self, name) and self.observation != "pixels":
                raise ValueError(f"env.{name} needs env.observation pixels")
        return self

    @property
    def is_flappy(self) -> bool:
        return self.id == FLAPPY_BIRD

    @property
    def simulated(self) -> bool:
        return self.is_flappy and self.backend != "real"

    @property
    def casts_rays(self) -> bool:
        return self.observation == "lidar" or self.closeness_penalty


class RewardConfig(Section):
    game: Reward = 0.0
    """Weight of the game's own reward."""
    pipe: Reward = 0.0
    """Added for each pipe passed."""
    death: Reward = -1.0
    """Added on death, or when another environment terminates."""
    near_miss: Fraction = 0.0
    """The share of a death that brushing a pipe counts as; off at 0, or if death is 0."""
    near_miss_pixels: Real = Field(default=12, gt=0, le=FAR)
    """The distance from a pipe at which that share has faded to nothing."""
    clip: Literal["none", "sign", "unit"] = "none"
    """Reduce a decision's reward to its sign, or clip it to [-1, 1]."""


class ActorConfig(Section):
    games: Count = Field(default=64, ge=1, le=16_384)
    """Games that each actor plays side by side."""
    chunk_decisions: Count = Field(default=16, ge=1, le=1024)
    """Decisions per game in each message to replay."""
    hang_seconds: Real = Field(default=60, gt=0)
    """An environment is taken to hang if making, resetting or stepping it takes this long."""


class ExploreConfig(Section):
    start: Fraction = 1.0
    """Epsilon at the start of a run."""
    high: Fraction = 0.4
    """Final epsilon of the most random game."""
    low: Fraction = 0.001
    """Final epsilon of the least random game; set it to `high` for one epsilon in all."""
    decisions: Count = 50_000
    """Decisions over which epsilon falls linearly to its final value."""
    hold: Real = Field(default=1, ge=1, le=1000)
    """Mean decisions for which a random action is held, to reach rewards that are far away."""
    flap_chance: Fraction | None = None
    """How often a random action is a flap; by default 0.055 x env.frame_skip."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"explore.low ({self.low}) is above explore.high ({self.high})")
        return self


class ReplayConfig(Section):
    capacity: Count = Field(default=250_000, ge=1, le=10**9)
    """Observations kept: one per transition, and one more per episode."""
    min_size: Count = Field(default=10_000, ge=1)
    """Transitions to collect before learning starts."""
    sampling: Literal["uniform", "prioritized"] = "prioritized"
    """How transitions are drawn."""
    alpha: Fraction = 0.6
    """Exponent that turns an error into a priority."""
    beta: Fraction = 0.4
    """Exponent of the importance weights."""
    ratio: Real = Field(default=2.0, gt=0, le=10_000)
    """Samples learned from per transition collected."""
    band: Count | None = None
    """Samples by which the learner may lead or trail that ratio; by default, a few messages."""
    save: bool = True
    """Save replay in the run directory, so that a resumed run need not refill it."""
    save_seconds: Real = Field(default=300, gt=0)
    """Time between saves of replay; it is also saved when the run stops."""


class NetworkConfig(Section):
    kind: Annotated[str, _built_in_or_own("band-cnn", "small-cnn", "nature-cnn", "mlp")] = (
        "small-cnn"
    )
    """The layers below the head."""
    width: Whole = Field(default=128, ge=1, le=4096)
    """Units in each dense layer; the Nature CNN always has 512."""
    dueling: bool = True
    """Split the head into a state value and advantages."""


class LearnerConfig(Section):
    target: Annotated[str, _built_in_or_own("dqn", "double-dqn", "sarsa", "expected-sarsa")] = (
        "expected-sarsa"
    )
    """How the next state is valued."""
    target_epsilon: Fraction = 0.1
    """Epsilon of the policy whose value expected SARSA learns."""
    gamma: Fraction = 0.96
    """Discount per decision."""
    n_step: Whole = Field(default=3, ge=1, le=64)
    """Decisions of real reward before the bootstrap."""
    stop_at_random: bool = False
    """End an n-step window before a random action, so that exploring does not blur the target."""
    loss: Annotated[str, _built_in_or_own("huber", "squared", "logistic")] = "logistic"
    """Chooses the head. Logistic learns the odds of surviving, and needs -1 as the only reward."""
    optimizer: Literal["adam", "rmsprop", "sgd"] = "adam"
    """RMSprop has alpha 0.95 and eps 0.01; its average is corrected for starting at 0."""
    lr: Real = Field(default=1e-3, gt=0)
    """Learning rate at the start."""
    lr_half_life: Count = 12_000
    """Updates in which the learning rate halves; 0 keeps it constant."""
    lr_floor: Fraction = 0.1
    """Share of the starting rate at which the decay stops."""
    batch_size: Count = Field(default=64, ge=1, le=65_536)
    """Samples per update."""
    max_grad_norm: Real = Field(default=10.0, ge=0)
    """Clip the gradient to this norm; 0 is off."""
    target_sync: Count = Field(default=100, ge=1)
    """Updates between copies to the target network, each in use from the fetch after next."""
    average_updates: Count = Field(default=300, ge=1)
    """Play with a moving average of the weights over about this many updates; 1 is off."""
    prefetch: Whole = Field(default=16, ge=1, le=1024)
    """Batches fetched in each call to replay, while the ones before are learned."""
    publish_every: Count = Field(default=48, ge=1)
    """Updates between broadcasts of the weights, rounded up to a multiple of prefetch."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Auto is CUDA if present, else the CPU; mps is Apple's GPU."""
    record: bool = False
    """Record the update once and play it back: faster, but a debugger cannot step through it."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of the layers below the head; auto is bf16 wherever a worker's hardware has it."""
    threads: Whole | None = Field(default=None, ge=1, le=256)
    """CPU threads; by default 1 for a light network, else the cores that actors leave, up to 4."""

    @property
    def cpus(self) -> int:
        """Its threads; 1 until the machine has been asked."""
        return self.threads or 1


class EvaluatorConfig(Section):
    share: Fraction = 0.05
    """The evaluator's work, as a share of the actors' and learner's; 0 is off."""
    games: Count = Field(default=32, ge=1, le=16_384)
    """The most games played side by side; in another environment, a round is an episode of each."""
    deaths: Count = Field(default=30, ge=1)
    """A round is this many whole episodes..."""
    pipes: Count = Field(default=32_000, ge=1)
    """...unless the agent passes this many pipes first."""


class CheckpointConfig(Section):
    seconds: Real = Field(default=60, ge=0)
    """Time between checkpoints; 0 is off."""
    frames: Count = 0
    """Frames between checkpoints; 0 is off."""
    growth: Real = Field(default=0, ge=0)
    """Also save whenever training time has grown by this share, to draw a curve from; 0 is off."""
    keep: Whole = Field(default=3, ge=2, le=10_000)
    """How many periodic checkpoints to keep."""


class ClusterConfig(Section):
    actor_cpus: Real = Field(default=1.0, ge=0, le=1)
    """CPUs that each actor reserves on a cluster."""
    replay_with_learner: bool = True
    """Keep the replay server on the learner's node."""
    wait_seconds: Real = Field(default=600, gt=0)
    """Time for the cluster to grow, if the learner or the first actor finds no room."""


class Config(Section):
    preset: str = layers.DEFAULT_PRESET
    """The settings to start from; for another env.id, by default vector or image, as suits it."""
    seed: Count = 0
    """Seeds the games, exploration, sampling and the first weights."""
    actors: Whole | None = Field(default=None, ge=1, le=MOST_ACTORS)
    """Actor processes; by default a third of the cores, up to 4, or up to 16 for a GPU."""
    minutes: Real | None = Field(default=None, gt=0)
    """End the run after this much training, over all its resumes."""
    frames: Count | None = Field(default=None, ge=1)
    """End the run after this many game frames, over all its resumes."""
    metrics_port: Whole | None = Field(default=None, ge=0, le=65_535)
    """Port of /metrics; by default the first free one from 9470."""
    metrics_host: str = "127.0.0.1"
    """Address that /metrics listens on."""
    env: EnvConfig = EnvConfig()
    reward: RewardConfig = RewardConfig()
    actor: ActorConfig = ActorConfig()
    explore: ExploreConfig = ExploreConfig()
    replay: ReplayConfig = ReplayConfig()
    network: NetworkConfig = NetworkConfig()
    learner: LearnerConfig = LearnerConfig()
    evaluator: EvaluatorConfig = EvaluatorConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    cluster: ClusterConfig = ClusterConfig()

    @property
    def largest_chunk(self) -> int:
        """The most transitions that one message from an actor can hold."""
        return self.actor.games * (self.actor.chunk_decisions + self.learner.n_step - 1)

    @property
    def samples_per_fetch(self) -> int:
        return self.learner.batch_size * self.learner.prefetch

    @property
    def least_band(self) -> int:
        """In a narrower band, an insert and a fetch could each be waiting for the other."""
        return int(self.largest_chunk * self.replay.ratio + self.samples_per_fetch) // 2 + 1

    @property
    def band(self) -> int:
        return 4 * self.least_band if self.replay.band is None else self.replay.band

    @property
    def own_code(self) -> dict[str, str]:
        """The learner's settings that name code of the user's own."""
        names = {
            "network.kind": self.network.kind,
            "learner.target": self.learner.target,
            "learner.loss": self.learner.loss,
        }
        return {setting: name for setting, name in names.items() if is_own(name)}

    @property
    def captures_update(self) -> bool:
        """A captured update would miss whatever the user's own code does in plain Python."""
        return self.learner.record and not self.own_code

    def as_table(self) -> dict[str, Any]:
        """The settings that apply, as plain data."""
        unused = None if self.env.is_flappy else FLAPPY_ONLY
        return self.model_dump(mode="json", exclude_none=True, exclude=unused)

    @model_validator(mode="before")
    @classmethod
    def _lay_over_preset(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == WITHOUT_PRESET or not isinstance(given, dict):
            return given
        changes = {name: value for name, value in layers.flatten(given).items() if value != {}}
        return layers.nest(layers.over_preset(changes))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.env.is_flappy:
            for section, names in self.model_dump(
                include=FLAPPY_ONLY, exclude_defaults=True
            ).items():
                for name in names:
                    raise ValueError(f"{section}.{name} is only for Flappy Bird")
        if self.network.kind in LEAST_SIDES and self.env.observation not in ("pixels", "image"):
            raise ValueError(f"network.kind {self.network.kind} needs pixels or an image")
        if min(self.env.size) < (side := LEAST_SIDES.get(self.network.kind, 0)):
            raise ValueError(f"network.kind {self.network.kind} needs env.size {side} or more")
        if self.network.kind == "band-cnn" and self.env.size[0] % BAND_ROWS:
            raise ValueError("network.kind band-cnn needs an even height in env.size")
        rewards = self.reward.game, self.reward.pipe, self.reward.death
        if self.learner.loss == "logistic" and rewards != (0, 0, -1):
            raise ValueError(
                "learner.loss logistic can only represent reward.game 0, reward.pipe 0 and "
                "reward.death -1; use huber for other rewards"
            )
        if self.band < self.least_band:
            raise ValueError(f"replay.band below {self.least_band} would deadlock")
        if self.replay.min_size > self.replay.capacity:
            raise ValueError(f"replay.min_size is above replay.capacity ({self.replay.capacity})")
        # Twice what is in flight, and each decision can end an episode and so add a second frame.
        least_capacity = 4 * (self.largest_chunk + self.actor.games * self.env.stack)
        if self.replay.capacity < least_capacity:
            raise ValueError(f"replay.capacity must be at least {least_capacity} for these actors")
        return self
