"""FileFault the faults of a task's manifest, without a cluster."""
