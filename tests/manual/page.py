"""What a page of the manual asks its reader to do."""

import re
from dataclasses import dataclass

FENCED = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```", re.DOTALL | re.MULTILINE)
SAVE_AS = re.compile(r"\bas\s`([\w./-]+)`:\s+\Z")


@dataclass
class File:
    """A block whose sentence ends in "as `NAME`:"."""

    name: str
    text: str


@dataclass
class Command:
    """A line of an `sh` block, which must succeed, or of a `console` block, which must print what is shown."""

    line: str
    shown: str | None = None


def steps(markdown):
    for block in FENCED.finditer(markdown):
        code = block["code"]
        if name := SAVE_AS.search(markdown, endpos=block.start()):
            yield File(name[1], code)
        elif block["language"] == "sh":
            lines = code.replace("\\\n", "").splitlines()
            yield from (Command(line) for line in lines if line and not line.startswith("#"))
        elif block["language"] == "console":
            for typed in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                yield Command(*typed.split("\n", 1))
