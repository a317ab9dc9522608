"""Turning the statuses that the watch shows into history."""
