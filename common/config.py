"""Every setting, with its type, limits and meaning.

The values here are the base that presets override, and `Config()` is the default preset. A
stored run takes the base value of any setting that it lacks, so a new setting's base value
must leave behaviour unchanged.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from common import layers
from common.plugins import is_own
from common.setting_types import (
    Count,
    Fraction,
    Kwargs,
    Real,
    Rectangle,
    Reward,
    Section,
    Sides,
    Whole,
    Wrappers,
    built_in_or_own,
)

WITHOUT_PRESET = "without preset"
"""A validation context that skips the preset, for complete settings such as a stored run's."""
FLAPPY_BIRD = "FlappyBird-v0"
FLAPPY_ONLY = {
    "env": {
        *("backend", "action_rule", "crop", "frame_max", "subtract_background", "threshold"),
        *("pipe_gap", "bird_color", "pipe_color", "background", "score_limit"),
        *("closeness_penalty", "any_look", "silhouettes"),
    },
    "reward": {"pipe", "near_miss", "near_miss_pixels"},
    "explore": {"flap_chance"},
    "evaluator": {"deaths", "pipes"},
}
GYMNASIUM_ONLY = {"kwargs", "wrappers", "scale_by", "dtype", "action_mask", "noops"}
SCREEN_WIDTH, SCREEN_HEIGHT = 288, 512
MOST_ACTORS = 4096
FAR = 50  # distances from a pipe are capped at this many pixels
BAND_ROWS = 2  # the number of picture rows in each band of the band CNN
LEAST_SIDES = {"band-cnn": 12, "small-cnn": 12, "nature-cnn": 36}


def plain_id(env_id: str) -> str:
    return env_id.removeprefix("flappy_bird_gymnasium:")


class EnvConfig(Section):
    id: Annotated[str, AfterValidator(plain_id)] = FLAPPY_BIRD
    """Any Gymnasium environment with discrete actions; module:Name-v0 for one of your own."""
    kwargs: Kwargs = "{}"
    """Arguments for gymnasium.make, as a table or as JSON."""
    wrappers: Wrappers = "[]"
    """Wrappers to apply in order: a list of names, or of tables such as {NAME: {ARGUMENTS}}."""
    backend: Literal["auto", "simulator", "real"] = "auto"
    """Whether Flappy Bird trains on the simulator or the real game; auto is the simulator."""
    observation: Literal[
        "pixels", "state12", "state5", "lidar", "vector", "grid", "image", "atari"
    ] = "pixels"
    """Flappy Bird's screen, 12 values, 5 derived values or lidar; the rest are for other games."""
    scale_by: Literal["bounds", "seen"] = "bounds"
    """Scale a Gymnasium observation by its declared bounds, or by the values seen in training."""
    dtype: Literal["float32", "float64", "uint8"] = "float32"
    """The type that a vector or grid is stored in; by default the smallest that loses nothing."""
    action_mask: bool = False
    """Never choose an action that the environment's action_mask rules out."""
    noops: Whole = Field(default=30, ge=0, le=1000)
    """An Atari game starts with up to this many frames of doing nothing."""
    frame_skip: Whole = Field(default=3, ge=1, le=16)
    """The number of frames that each decision lasts."""
    action_rule: Literal["tap", "hold"] = "tap"
    """A tap flaps only on a decision's first frame; a hold flaps on all of them."""
    stack: Whole = Field(default=4, ge=1, le=16)
    """How many of the latest observations the network sees."""
    crop: Rectangle = (0, 404, 0, 288)
    """The part of the screen to keep: top,bottom,left,right."""
    size: Sides = (84, 84)
    """The size of the resized picture: height,width, or one number for a square."""
    frame_max: bool = False
    """Take the maximum of this and the previous decision's screen."""
    subtract_background: bool = True
    """Keep only each pixel's difference from the empty scene."""
    silhouettes: bool = False
    """Subtract it before the picture is shrunk, and give all that differs from it one level."""
    threshold: Whole = Field(default=0, ge=0, le=255)
    """Make pixels of at least this level white and the rest black; 0 is off."""
    closeness_penalty: bool = False
    """With pixels, turn on the game's lidar, whose reward is -0.5 on each frame near a pipe."""
    pipe_gap: Whole = Field(default=100, ge=25, le=230)
    """The height of the opening in each pipe, in pixels."""
    bird_color: Literal["yellow", "blue", "red"] = "yellow"
    """The colour of the bird."""
    pipe_color: Literal["green", "red"] = "green"
    """The colour of the pipes."""
    background: Literal["day", "night", "none"] = "day"
    """The picture behind the pipes."""
    any_look: bool = False
    """Train with every bird, pipe colour and background, and not only with those above."""
    score_limit: Count = 0
    """Truncate a training episode at this many pipes; 0 is off."""
    frame_limit: Count = 0
    """Truncate episodes at this many frames (in Flappy Bird, only in training); 0 is off."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_flappy == (self.observation in ("vector", "grid", "image", "atari")):
            advice = "give an env.id" if self.is_flappy else "leave out the preset"
            raise ValueError(f"env.observation {self.observation} is not for {self.id!r}; {advice}")
        if self.is_flappy and (
            given := GYMNASIUM_ONLY & self.model_dump(exclude_defaults=True).keys()
        ):
            raise ValueError(f"env.{min(given)} is not for Flappy Bird")
        top, bottom, left, right = self.crop
        if not (0 <= top < bottom <= SCREEN_HEIGHT and 0 <= left < right <= SCREEN_WIDTH):
            raise ValueError(f"env.crop must lie within 0,{SCREEN_HEIGHT},0,{SCREEN_WIDTH}")
        height, width = self.size
        if bottom - top < height or right - left < width:
            raise ValueError(f"env.crop must be at least env.size: {height} high and {width} wide")
        for name in ("frame_max", "threshold", "closeness_penalty"):
            if getattr(self, name) and self.observation != "pixels":
                raise ValueError(f"env.{name} needs env.observation pixels")
        if self.observation == "atari" and self.wrappers != "[]":
            raise ValueError("env.wrappers is not for env.observation atari; leave out the preset")
        return self

    @property
    def is_flappy(self) -> bool:
        return self.id == FLAPPY_BIRD

    @property
    def simulated(self) -> bool:
        return self.is_flappy and self.backend != "real"

    @property
    def shows_silhouettes(self) -> bool:
        return self.silhouettes and self.subtract_background

    @property
    def casts_rays(self) -> bool:
        return self.observation == "lidar" or self.closeness_penalty


class RewardConfig(Section):
    game: Reward = 0.0
    """The weight of the environment's own reward."""
    pipe: Reward = 0.0
    """The reward added for each pipe passed."""
    death: Reward = -1.0
    """The reward added when an episode terminates, which in Flappy Bird is a death."""
    near_miss: Fraction = 0.0
    """The share of a death that brushing a pipe counts as; off at 0, or if death is 0."""
    near_miss_pixels: Real = Field(default=12, gt=0, le=FAR)
    """The distance from a pipe at which that share has faded to nothing."""
    clip: Literal["none", "sign", "unit"] = "none"
    """Reduce a decision's reward to its sign, or clip it to [-1, 1]."""


class ActorConfig(Section):
    games: Count = Field(default=64, ge=1, le=16_384)
    """The number of environments that each actor steps side by side."""
    chunk_decisions: Count = Field(default=16, ge=1, le=1024)
    """The number of decisions per environment in each chunk sent to replay."""
    isolation: Literal["auto", "none", "threads", "processes"] = "auto"
    """Give each copy of a Gymnasium environment a thread or a process; auto tries it out."""
    hang_seconds: Real = Field(default=60, gt=0)
    """An environment counts as hung if making, resetting or stepping it takes this long."""


class ExploreConfig(Section):
    start: Fraction = 1.0
    """Epsilon at the start of a run."""
    high: Fraction = 0.4
    """The final epsilon of the environment that explores most."""
    low: Fraction = 0.001
    """The final epsilon of the environment that explores least; `high` makes all the same."""
    decisions: Count = 50_000
    """The number of decisions over which epsilon falls linearly to its final value."""
    hold: Real = Field(default=1, ge=1, le=1000)
    """Repeat a random action for this many decisions on average, to reach distant rewards."""
    flap_chance: Fraction | None = None
    """How often a random action is a flap; by default 0.055 x env.frame_skip."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"explore.low ({self.low}) is above explore.high ({self.high})")
        return self


class ReplayConfig(Section):
    capacity: Count = Field(default=250_000, ge=1, le=10**9)
    """The number of observations kept: one per transition, and one more per episode."""
    min_size: Count = Field(default=10_000, ge=1)
    """The number of transitions to collect before learning starts."""
    sampling: Literal["uniform", "prioritized"] = "prioritized"
    """How transitions are drawn."""
    alpha: Fraction = 0.6
    """The exponent that turns a TD error into a priority."""
    beta: Fraction = 0.4
    """The exponent of the importance weights."""
    ratio: Real = Field(default=2.0, gt=0, le=10_000)
    """The number of samples learned from for each transition collected."""
    band: Count | None = None
    """How many samples the learner may lead or trail the ratio by; by default, a few messages."""
    save: bool = True
    """Save replay in the run directory, so that a resumed run need not refill it."""
    save_seconds: Real = Field(default=300, gt=0)
    """The time between saves of replay; it is also saved when the run stops."""


class NetworkConfig(Section):
    kind: Annotated[
        str, built_in_or_own("band-cnn", "small-cnn", "nature-cnn", "grid-cnn", "mlp")
    ] = "small-cnn"
    """The network's torso, which is all the layers below the head."""
    width: Whole = Field(default=128, ge=1, le=4096)
    """The number of units in each dense layer; the Nature CNN always has 512."""
    dueling: bool = True
    """Split the head into a state value and advantages."""


class LearnerConfig(Section):
    target: Annotated[str, built_in_or_own("dqn", "double-dqn", "sarsa", "expected-sarsa")] = (
        "expected-sarsa"
    )
    """The rule that values the next state in the TD target."""
    target_epsilon: Fraction = 0.1
    """The epsilon of the policy whose value expected SARSA learns."""
    gamma: Fraction = 0.96
    """The discount per decision."""
    n_step: Whole = Field(default=3, ge=1, le=64)
    """The number of decisions whose rewards are summed before bootstrapping."""
    stop_at_random: bool = False
    """End an n-step window before a random action, so that exploring does not bias the target."""
    stop_at_lost_life: bool = False
    """In Atari, learn as if the game ended with each life; it still goes on."""
    action_gap: Real = Field(default=0, ge=0, lt=1)
    """Lower each DQN or double DQN target by this share of its action's gap to the best one."""
    loss: Annotated[str, built_in_or_own("huber", "squared", "logistic", "quantile")] = "logistic"
    """The loss and head. Logistic learns the odds of surviving; -1 must be the only reward."""
    optimizer: Literal["adam", "rmsprop", "sgd", "soap"] = "adam"
    """The optimiser. SOAP learns the most from each picture; RMSprop has alpha 0.95, eps 0.01."""
    lr: Real = Field(default=1e-3, gt=0)
    """The learning rate at the start of a run."""
    lr_warm_up: Count = 0
    """The number of updates in which the learning rate first rises from 0."""
    lr_half_life: Count = 12_000
    """The number of updates in which the learning rate halves; 0 keeps it constant."""
    lr_floor: Fraction = 0.1
    """The share of the starting learning rate at which the decay stops."""
    batch_size: Count = Field(default=64, ge=1, le=65_536)
    """The number of samples in each update."""
    max_grad_norm: Real = Field(default=10.0, ge=0)
    """Clip the gradient to this norm; 0 is off."""
    target_sync: Count = Field(default=100, ge=1)
    """The updates between target network syncs; each takes effect from the fetch after next."""
    average_updates: Count = Field(default=300, ge=1)
    """Act with a moving average of the weights over about this many updates; 1 is off."""
    prefetch: Whole = Field(default=16, ge=1, le=1024)
    """The number of batches in each fetch from replay, which overlaps with learning."""
    publish_every: Count = Field(default=48, ge=1)
    """The updates between publications of the weights, rounded up to a multiple of prefetch."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """The learner's device; auto is CUDA if present, else the CPU; mps is Apple's GPU."""
    record: bool = False
    """Capture the update once and rerun it: faster, but a debugger cannot step through it."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The precision below the head; auto is bf16 wherever a worker's hardware supports it."""
    threads: Whole | None = Field(default=None, ge=1, le=256)
    """The CPU threads; by default 1 for a light network, else the cores actors leave, up to 4."""

    @property
    def cpus(self) -> int:
        """The learner's thread count, or 1 while the default is still unresolved."""
        return self.threads or 1


class EvaluatorConfig(Section):
    share: Fraction = 0.05
    """The evaluator's work, as a share of the actors' and learner's; 0 is off."""
    games: Count = Field(default=32, ge=1, le=16_384)
    """The most environments per round; outside Flappy Bird, each plays one episode."""
    deaths: Count = Field(default=30, ge=1)
    """An evaluation round is this many whole episodes, unless evaluator.pipes ends it first."""
    pipes: Count = Field(default=32_000, ge=1)
    """An evaluation round ends once the agent has passed this many pipes."""


class CheckpointConfig(Section):
    seconds: Real = Field(default=60, ge=0)
    """The time between checkpoints; 0 is off."""
    frames: Count = 0
    """The number of frames between checkpoints; 0 is off."""
    growth: Real = Field(default=0, ge=0)
    """Also save whenever training time has grown by this share, to draw a curve from; 0 is off."""
    keep: Whole = Field(default=3, ge=2, le=10_000)
    """How many periodic checkpoints to keep."""


class ClusterConfig(Section):
    actor_cpus: Real = Field(default=1.0, ge=0, le=1)
    """The number of CPUs that each actor reserves on a cluster."""
    replay_with_learner: bool = True
    """Keep the replay server on the learner's node."""
    wait_seconds: Real = Field(default=600, gt=0)
    """How long to wait for the cluster to grow if the learner or first actor has no room."""


class Config(Section):
    preset: str = layers.DEFAULT_PRESET
    """The settings to start from; for another env.id, by default vector or grid, as suits it."""
    seed: Count = 0
    """The seed for the environments, exploration, sampling and the initial weights."""
    actors: Whole | None = Field(default=None, ge=1, le=MOST_ACTORS)
    """The number of actors; by default the run adds them while they are the bottleneck."""
    minutes: Real | None = Field(default=None, gt=0)
    """End the run after this much training, over all its resumes."""
    frames: Count | None = Field(default=None, ge=1)
    """End the run after this many environment frames, over all its resumes."""
    metrics_port: Whole | None = Field(default=None, ge=0, le=65_535)
    """The port of /metrics; by default the first free one from 9470."""
    metrics_host: str = "127.0.0.1"
    """The address that /metrics listens on."""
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
        """Returns the settings that apply to this environment, as plain data."""
        unused = {"env": GYMNASIUM_ONLY} if self.env.is_flappy else FLAPPY_ONLY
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
        is_gray = self.env.observation in ("pixels", "image", "atari")
        if self.network.kind in LEAST_SIDES and not is_gray:
            raise ValueError(f"network.kind {self.network.kind} needs pixels or an image")
        if self.network.kind == "grid-cnn" and self.env.observation != "grid":
            raise ValueError("network.kind grid-cnn needs env.observation grid")
        if self.env.scale_by == "bounds" and (
            self.env.observation == "grid" or self.env.action_mask or self.env.dtype != "float32"
        ):
            raise ValueError("a grid, an action mask or another env.dtype needs env.scale_by seen")
        if self.env.scale_by == "seen" and is_gray:
            raise ValueError("env.scale_by seen needs env.observation vector or grid")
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
        # Replay must hold twice what is in flight, and a decision adds two frames if it resets.
        least_capacity = 4 * (self.largest_chunk + self.actor.games * self.env.stack)
        if self.replay.capacity < least_capacity:
            raise ValueError(f"replay.capacity must be at least {least_capacity} for these actors")
        return self
