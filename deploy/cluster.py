"""`python -m deploy.cluster` is `flapx cluster`: the entry point for `ray job submit`."""

import sys

from deploy.cli import main

if __name__ == "__main__":
    sys.exit(main(["cluster", *sys.argv[1:]]))
