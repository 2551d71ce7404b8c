"""The files of a run directory, and the lease that decides which driver may write them."""
