"""The name of the image that a release's chart and install.yaml use."""

import re
from dataclasses import dataclass

from ontick import __version__

_NAME = re.compile(
    r"(?P<repository>(?:[\w.-]+(?::\d+)?/)?[a-z0-9]+(?:[._/-]+[a-z0-9]+)*)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)


@dataclass(frozen=True)
class ImageName:
    repository: str
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, text: str) -> "ImageName":
        if not (match := _NAME.fullmatch(text)):
            raise ValueError("name your image, as in IMAGE=registry.example.com/platform/ontick")
        return cls(**match.groupdict(""))

    @property
    def tagged(self) -> str:
        return f"{self.repository}:{self.tag or __version__}"

    @property
    def charts(self) -> str:
        """The chart has the image's name too, so it goes into a folder beside the image."""
        return f"oci://{self.repository.rpartition('/')[0]}/charts"
