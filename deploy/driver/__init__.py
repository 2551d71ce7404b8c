"""The driver plans a run, starts it, and saves and reports as it trains. Start at launch.py."""
