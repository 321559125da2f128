"""Each submission runs in a process of its own, so that none can hold up or spoil the others.

That guards against accidents. It is no sandbox: the code can do all that its user can.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from ...result import Mistake, Result
from ..pairing import Misuse
from .notebooks import placed
from .question import Job
from .submission import loaded

MEMORY = 2 * 2**30  # bytes, where the system can limit them


class Marked(NamedTuple):
    path: Path
    results: Mapping[str, Result]  # by what each gradient is for
    error: str = ""  # why there are none


def _confine(folder: str) -> None:
    """What the code prints is dropped, so it cannot pass for a result."""
    if sys.platform != "win32":
        import resource

        os.setsid()  # so that Octave is stopped with it
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    os.chdir(folder)
    sys.dont_write_bytecode = True
    threadpool_limits(1)


def _answer(job: Job, shown: Path, path: Path) -> Marked:
    try:
        functions, pieces = loaded(path, job.functions)
        results = dict(job.verdict(*functions).parts)
    except Misuse as error:
        return Marked(shown, {}, str(error)[:500])
    except BaseException as error:  # it may call exit(), too
        return Marked(shown, {}, f"{type(error).__name__}: {error}"[:500])
    for name, result in results.items():
        own = Path(result.file or path).resolve()
        file = os.path.normpath(shown.parent / os.path.relpath(own, path.parent))
        result = placed(result, pieces) if pieces and own == path else result
        results[name] = replace(result, file=file)
    return Marked(shown, results)


def _work(job: Job, shown: Path, path: Path, folder: str, pipe: Connection) -> None:
    _confine(folder if job.question else ".")  # a class's files are kept out of this folder
    pipe.send(_answer(job, shown, path))
    time.sleep(job.seconds)  # it is stopped, with all that it has started


def _in_a_process(context: Any, job: Job, path: Path) -> Marked:
    ours, theirs = context.Pipe(duplex=False)
    with ours, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        process = context.Process(target=_work, args=(job, path, path.resolve(), folder, theirs))
        with theirs:
            process.start()
        try:
            if ours.poll(job.seconds):
                return Marked(*ours.recv())
            reason = f"it took over {job.seconds:g} s"
            late = Result("undecided", "the code", reason, [Mistake("out-of-time", reason)])
            return Marked(path, {"": replace(late, file=str(path))})
        except (EOFError, OSError):
            return Marked(path, {}, "its process ended before it gave a result")
        finally:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()


def marked(job: Job, paths: Sequence[Path], on_done: Callable[[], None]) -> Iterator[Marked]:
    """In the order of the paths, whichever ends first."""
    job = replace(job, question=job.question and job.question.resolve())
    context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    if sys.platform != "win32":
        context.set_forkserver_preload([__name__, "minigraph.codecheck.mending.mend"])

    def one(path: Path) -> Marked:
        found = _in_a_process(context, job, path)
        on_done()
        return found

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(one, paths)
