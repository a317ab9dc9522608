"""The console: a second process that only reads the cluster. Scheduling never depends on it."""
