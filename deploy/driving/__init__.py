"""The driver: its loop, its clock, and how signals and requests reach it."""
