"""The Ape-X learner. Its loop is in `loop.py`, and the update rule is in `update.py`."""
