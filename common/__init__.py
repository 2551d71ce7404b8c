"""What at least two of the other packages need: settings, messages, networks, formats."""

VERSION = "0.1.0"
PACKAGES = ("actors", "common", "deploy", "learner", "replay")
