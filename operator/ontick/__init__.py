"""ontick runs containers on time, retries them, and says why when it cannot."""

__version__ = "0.3.0"
