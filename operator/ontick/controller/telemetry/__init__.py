"""What the operator tells others: metrics, Events, logs and probes."""
