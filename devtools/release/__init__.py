"""The files of a release, and pushing its image and chart to a registry."""
