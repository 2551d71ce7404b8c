"""The run directory: who may write it, and what is written there."""
