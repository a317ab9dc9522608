"""The `ontick` and `kubectl-ontick` commands.

The modules in `commands` share two packages: `cluster` talks to the API server, and `terminal`
writes for people.
"""
