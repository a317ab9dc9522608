"""The `ontick` and `kubectl-ontick` commands.

The modules in `commands` share three packages: `manifests` reads files, `cluster` talks to the
API server, and `terminal` writes for people.
"""
