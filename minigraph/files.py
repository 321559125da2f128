"""Writing output files."""

import os
import shutil
import zlib
from pathlib import Path


def _seal(content: bytes) -> str:
    checksum = zlib.crc32(content.replace(b"\r\n", b"\n"))
    return f"minigraph may replace this file until it is edited ({checksum:08x})"


def sealed(text: str, comment: str) -> str:
    """The text with a last line, in the form of `comment`, that shows whether it gets edited."""
    return text + comment.format(_seal(text.encode())) + "\n"


def is_sealed(content: bytes) -> bool:
    body, newline, last = content.rstrip().rpartition(b"\n")
    return _seal(body + newline).encode() in last


def save(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file in one step, so that a failed write leaves the old one whole."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        if target.exists():  # a private file stays private
            draft.touch()
            shutil.copymode(target, draft)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
