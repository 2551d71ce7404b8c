"""Runs the workers, serially in one process or as Ray actors. base.py has the interface."""
