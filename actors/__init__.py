"""The acting side: environments, exploration, rollouts, evaluation and the saved agent."""

from pathlib import Path

SHIPPED = str(Path(__file__).with_name("shipped_agent"))
"""The checkpoint of a pixel agent for Flappy Bird. `make shipped-agent` trains it."""
