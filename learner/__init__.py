"""Everything that learns. The update rule is in `update.py`."""
