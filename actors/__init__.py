"""Everything that plays: games, exploration, rollouts, evaluation and the saved agent."""
