"""The replay server, which stores experience and samples it by priority."""
