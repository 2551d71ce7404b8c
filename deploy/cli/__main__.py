"""`python -m deploy.cli` is `flapx`."""

import sys

from deploy.cli import main

sys.exit(main())
