"""Runs the workers as Ray actors. Nothing outside this package imports Ray."""
