"""ontick runs containers on time, retries them, and says why when it cannot."""

__version__ = "0.2.0"
