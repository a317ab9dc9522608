"""The Job of each attempt: creating it, watching it, and stopping it."""
