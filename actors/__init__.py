"""The acting side: environments, exploration, rollouts, evaluation and the saved agent."""
