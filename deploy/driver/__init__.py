"""The driver: it plans a run, starts it, and saves and reports while it trains. See launch.py."""
