"""Splits Markdown pages into their blocks of code, inline code, links and headings."""

import re
from dataclasses import dataclass

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    heading: str
    number: int  # Among the blocks under that heading, from 1.
    file: str | None  # The source file that the text before it names last.


class Page:
    def __init__(self, path):
        self.path = path
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)

    def blocks(self):
        heading, number, start = "", 0, 0
        for fence in FENCE.finditer(self.text):
            before, start = self.text[start : fence.start()], fence.end()
            for found in headings(before):
                heading, number = found, 0
            number += 1
            files = re.findall(r"`(\w+\.cc?)`", before)
            yield Block(fence[1], fence[2], heading, number, files[-1] if files else None)

    def spans(self):
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def links(self):
        """Those within the repository, as a path and an anchor."""
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", self.prose):
            yield self.path.parent / target if target else self.path, anchor

    def anchors(self):
        return [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in headings(self.prose)
        ]


def headings(prose):
    return re.findall(r"^#+ (.*)", prose, re.MULTILINE)


def pages_of(checkout):
    paths = ["README.md", "models/README.md", *sorted(checkout.glob("docs/*.md"))]
    return [Page(checkout / path) for path in paths]


def split_session(block):
    """Returns the commands of an sh or console block, and the output that it shows."""
    lines = block.text.replace("\\\n", "").splitlines()
    if block.language == "sh":
        return [line for line in lines if line.strip() and not line.startswith("#")], None
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    return commands, [line for line in lines if not line.startswith("$ ")]
