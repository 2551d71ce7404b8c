"""Where the workers run: in turn in one process, or as Ray actors. base.py has the interface."""
