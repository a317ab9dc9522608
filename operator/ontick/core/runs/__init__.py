"""The life of a run: its attempts, its retries and its end."""
