"""Code that several packages share: settings, messages, networks and file formats."""

from pathlib import Path

VERSION = "0.2.0"
PACKAGES = ("actors", "common", "deploy", "learner", "replay")
SOURCE_ROOT = Path(__file__).parents[1]
"""The folder that holds those packages: a clone, or site-packages."""
