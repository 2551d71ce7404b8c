"""Maps `env.id` to its `Task`, so that no other code depends on which task is being run."""

from fnmatch import fnmatchcase
from pkgutil import resolve_name

from actors.envs.base import Task
from common.config import FLAPPY_BIRD, Config, EnvConfig, plain_id
from common.spec import Spec

# The first pattern that matches `env.id` wins. Only that task's module is imported.
TASKS = {
    FLAPPY_BIRD: "actors.envs.flappy.task:FlappyTask",
    "*": "actors.envs.gym:GymTask",
}
ATARI = "actors.envs.atari:AtariTask"


def task_class(env_id: str) -> type[Task]:
    names = (name for pattern, name in TASKS.items() if fnmatchcase(plain_id(env_id), pattern))
    return resolve_name(next(names))


def task_for(config: EnvConfig, isolation: str = "auto") -> Task:
    # An Atari game can also be trained on as an ordinary environment, so its id does not decide.
    kind = resolve_name(ATARI) if config.observation == "atari" else task_class(config.id)
    return kind(config, isolation)


def env_spec(config: Config) -> Spec:
    return task_for(config.env).spec(config.explore)
