"""Searches over settings. Ray Tune, which schedules the trials, is in on_ray/tuning.py."""
