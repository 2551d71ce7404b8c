"""The replay server: what was played, and which of it to learn from next."""
