"""One module for each `flapx` command. Each imports its heavy parts only when it runs."""
