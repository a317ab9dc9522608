"""Kustomize: the component that teaches it ScheduledTask, and converting a whole folder."""
