"""Runs the other packages: the command line, the driver, Ray and monitoring."""
