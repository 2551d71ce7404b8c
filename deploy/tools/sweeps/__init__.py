"""Searches over settings and seeds, on Ray Tune. Start at launch.py."""
