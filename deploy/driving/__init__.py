"""The driver: its loop, when it saves and reports, and how signals and requests reach it."""
