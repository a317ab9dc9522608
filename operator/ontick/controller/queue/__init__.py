"""When each task is worked on, and in which order."""
