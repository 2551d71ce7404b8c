"""What people call an agent's inputs and actions."""

from actors.agent import Agent

_PIPE = ("x", "gap top", "gap bottom")
_VALUES = {
    "state5": ["bird y", "velocity", "to next pipe", "gap top", "gap bottom"],
    "state12": [
        *(f"pipe {number} {name}" for number in (1, 2, 3) for name in _PIPE),
        *("bird y", "velocity", "rotation"),
    ],
}


def value_names(agent: Agent) -> list[str]:
    """For an agent that sees a vector."""
    numbered = [f"value {index}" for index in range(agent.spec.shape[0])]
    return _VALUES.get(agent.config.env.observation, numbered)


def action_names(agent: Agent) -> list[str]:
    if agent.config.env.is_flappy:
        return ["coast", "flap"]
    return [f"action {agent.spec.first_action + index}" for index in range(agent.spec.actions)]
