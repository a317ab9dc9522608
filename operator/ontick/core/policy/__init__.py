"""SchedulePolicies: which apply to a task, and what they make of its spec."""
