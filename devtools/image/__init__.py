"""Building the Dockerfile for the real node."""

from devtools.image.build import ARCHIVE, RELEASED_ARCHIVE, RELEASED_TAG, REPOSITORY, TAG

__all__ = ["ARCHIVE", "RELEASED_ARCHIVE", "RELEASED_TAG", "REPOSITORY", "TAG"]
