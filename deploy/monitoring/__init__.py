"""What people see of a live run: its status, the terminal display and /metrics."""
