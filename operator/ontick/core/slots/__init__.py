"""Which slots are still to run, and counting those that get no run."""
