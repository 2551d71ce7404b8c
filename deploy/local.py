"""`python -m deploy.local` is `flapx train`: a run on this machine."""

import sys

from deploy.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
