"""What the routes read: the history, the current tasks and the logs of pods."""
