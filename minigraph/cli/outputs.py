"""Which files a command may write. Each command asks before it does any work.

A shell turns `--csv hw/*`, with the table's name forgotten, into an order to replace an answer.
So a file is replaced only where there is a reason to think that it is an old output.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from ..files import is_sealed

SOURCES = (".mg", ".py", ".m", ".sty")  # read by some command, as documents are
TABLE_START = '\ufeff"file","subject","verdict",'.encode()


class Output(NamedTuple):
    path: Path
    ending: str  # the usual one for what is written there

    @classmethod
    def named(cls, path: Path) -> "Output":
        """One whose format is chosen by its name."""
        return cls(path, path.suffix.lower())


def protect(inputs: Iterable[Path], outputs: Sequence[Output]) -> None:
    """Raise ValueError if writing the outputs could lose a file."""
    if not outputs:
        return
    read = [Path("/dev/stdin") if str(path) == "-" else path for path in inputs]
    for first, second in combinations(outputs, 2):
        if _is_same(first.path, second.path):
            raise ValueError(f"{second.path} would hold two outputs: give each its own file")
    for output in outputs:
        if cause := _why_kept(output, read):
            raise ValueError(f"{output.path} is not written, since {cause}. Name another output")


def _is_same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _why_kept(output: Output, inputs: Sequence[Path]) -> str | None:
    from ..derivations.documents import SUFFIXES as DOCUMENTS

    target = Path(os.path.realpath(output.path))
    ending = target.suffix.lower()
    is_read = ending in SOURCES + DOCUMENTS
    if any(_is_same(target, path) for path in inputs):
        return "it is also an input"
    if is_read and ending != output.ending:
        return f"{target.name} is a kind of file that minigraph reads"
    if not target.exists():
        return None
    if not target.is_file():
        return "it is a folder" if target.is_dir() else "it is not an ordinary file"
    if ending == output.ending and not is_read:
        return None
    content = target.read_bytes()
    if not content or content.startswith(TABLE_START) or is_sealed(content):
        return None
    return "it may be your own work: minigraph did not write it, or it has been edited"
