"""Where the workers run: the machine, what fits on it, and the serial runtime. See also on_ray."""
