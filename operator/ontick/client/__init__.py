"""Working with tasks from a program."""
