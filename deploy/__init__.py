"""Runs the actors, replay and learner: the command line, driver, runtimes and tools."""
