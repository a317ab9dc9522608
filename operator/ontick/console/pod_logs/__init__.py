"""Keeping the end of each attempt's log, for after its pod is gone."""
