"""What the command line and the console both say about a task."""
