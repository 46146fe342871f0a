"""The one way in which the project's Python writes a file. It needs only Python's own library, so the
benchmark tools and the scripts use it too."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TextIO

StrPath = str | os.PathLike[str]

_STDOUT = 1


def _status(file: StrPath | int) -> os.stat_result | None:
    try:
        return os.stat(file)  # noqa: PTH116 - Path.stat takes no descriptor.
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EBADF):
            return None
        raise


def _same(a: StrPath | int, b: StrPath | int) -> bool:
    first, second = _status(a), _status(b)
    return first is not None and second is not None and os.path.samestat(first, second)


def _is_stdout(path: StrPath) -> bool:
    return os.fspath(path) == "-" or _same(path, _STDOUT)


def messages_beside(output: StrPath) -> TextIO:
    """The stream for messages, such that they stay out of this output's data."""
    return sys.stderr if _is_stdout(output) else sys.stdout


def check_output(path: StrPath, inputs: Iterable[StrPath]) -> None:
    """Raises OSError if the output is one of the inputs, under any of its names."""
    written = _STDOUT if _is_stdout(path) else path
    if any(Path(file).is_file() and _same(written, file) for file in inputs):
        raise OSError(errno.EEXIST, "it is also an input, and would be overwritten", os.fspath(path))


def _open_stream(path: Path) -> int | None:
    """A descriptor, if the path is no file that can be replaced: a pipe, a device, or a link of /proc's such
    as /dev/fd/3. That last kind stands for an open descriptor, whose file may hold other data."""
    if _is_stdout(path):
        sys.stdout.flush()
        return os.dup(_STDOUT)
    old, proc = _status(path), _status("/proc/self")
    while old and proc and path.is_symlink():
        if path.lstat().st_dev == proc.st_dev:
            inherited = path.name.isdigit() and _same(path, int(path.name))
            return os.dup(int(path.name)) if inherited else os.open(path, os.O_WRONLY | os.O_APPEND)
        path = path.parent / path.readlink()
    return os.open(path, os.O_WRONLY) if old and not stat.S_ISREG(old.st_mode) else None


def _write_beside(target: Path, data: bytes, cleanup: contextlib.ExitStack) -> Path:
    old = _status(target)
    if old and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    temporary = target.with_name(f".lanewise-{secrets.token_hex(8)}")
    cleanup.callback(temporary.unlink, missing_ok=True)
    with temporary.open("xb") as file:
        if old:
            # Either may fail: only root gives a file away, and some file systems have no modes.
            with contextlib.suppress(OSError):
                os.chown(temporary, old.st_uid, old.st_gid)
            with contextlib.suppress(OSError):
                shutil.copymode(target, temporary)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return temporary


@contextlib.contextmanager
def _blaming(path: StrPath) -> Iterator[None]:
    """An error names the user's path, and not the temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def write_files(files: Mapping[Path, bytes | str], inputs: Iterable[StrPath] = ()) -> None:
    """Writes each file under a temporary name beside its own, and renames them once all are on disk. After a
    failure the old files are still there. Text becomes UTF-8, and "-" is standard output."""
    protected, renames = list(inputs), []
    for path in files:
        check_output(path, protected)
    with contextlib.ExitStack() as cleanup:
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            with _blaming(path):
                if (descriptor := _open_stream(path)) is not None:
                    with os.fdopen(descriptor, "wb") as stream:
                        stream.write(data)
                else:
                    target = path.resolve()
                    renames.append((path, _write_beside(target, data, cleanup), target))
        for path, temporary, target in renames:
            with _blaming(path):
                temporary.replace(target)
