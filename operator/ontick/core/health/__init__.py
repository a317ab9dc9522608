"""Whether the task can work, and what its status says about that."""
