"""Draws and exports the histories of runs. Nothing here imports torch or Ray."""
