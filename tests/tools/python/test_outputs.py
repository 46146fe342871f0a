"""No output destroys data: the same demands on each writer of the command, and on Python's helper."""

import os
import resource
import shlex
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from common import gemm_program, integers
from lanewise import _core, _files

COMMAND = shlex.quote(str(Path(os.environ["LANEWISE_LIBRARY"]).resolve().parent / "bin" / "lanewise"))
COPY = """import sys, pathlib, _files
source, target = map(pathlib.Path, sys.argv[1:])
_files.write_files(dict([(target, source.read_bytes())]), [source])"""
PYTHON = shlex.join(["env", f"PYTHONPATH={Path(_files.__file__).parent}", sys.executable, "-BSc", COPY])
# Each writer's line, where {} is the output, and the files that it reads.
WRITERS = {
    "convert": (f"{COMMAND} convert x.npy {{}} --from-scale s.npy", ["x.npy", "s.npy"]),
    "preprocess": (f"{COMMAND} preprocess in.png {{}} --size 64", ["in.png"]),
    "plan": (f"{COMMAND} plan b.csv --check --svg {{}}", ["b.csv"]),
    "run": (f"{COMMAND} run p.lwp x.npy --output {{}},/dev/null", ["p.lwp", "x.npy"]),
    "python": (f"{PYTHON} x.npy {{}}", ["x.npy"]),
}


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", integers((40, 30), np.uint8))
    np.save("s.npy", np.float32(0.5))
    gemm_program(integers((30, 8), np.int8)).save("p.lwp")
    Path("b.csv").write_text("id,lower,upper,size,offset\na,0,3,4,0\nb,1,9,4,4\n")
    header = struct.pack(">IIB4x", 1, 1, 8)
    chunks = png_chunk(b"IHDR", header) + png_chunk(b"IDAT", zlib.compress(b"\0\7")) + png_chunk(b"IEND", b"")
    Path("in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.fixture(params=WRITERS)
def writer(request):
    return WRITERS[request.param]


def shell(line, **options):
    return subprocess.run(["bash", "-c", line], capture_output=True, check=False, timeout=120, **options)


def written(line):
    done = shell(line.format("plain"))
    assert done.returncode == 0, done.stderr
    return Path("plain").read_bytes()


def refused(line, text, **options):
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = shell(line, **options)
    assert done.returncode == 1
    assert text in done.stderr.decode()
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


def test_a_full_disk_leaves_the_old_file(writer):
    Path("out").write_bytes(b"precious")
    refused(writer[0].format("out"), "File too large", preexec_fn=small_disk)


def test_an_input_is_not_overwritten_under_any_name(writer):
    line, names = writer
    for name in names:
        Path(f"{name}.soft").symlink_to(name)
        Path(f"{name}.hard").hardlink_to(name)
        for output in (name, f"./{name}", f"{name}.soft", f"{name}.hard"):
            refused(line.format(output), "is also an input")
        refused(line.format("-") + f" >> {name}", "is also an input")
        refused(line.format("/dev/fd/5") + f" 5>> {name}", "is also an input")


def test_standard_input_is_an_input_too():
    refused(f"{COMMAND} convert - x.npy < x.npy", "is also an input")
    refused(f"{COMMAND} plan b.csv >> b.csv", "is also an input")


@pytest.mark.parametrize(
    ("output", "descriptor"),
    [
        *((name, 1) for name in ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link", "all")),
        ("/dev/stderr", 2),
        ("/dev/fd/5", 5),
    ],
)
def test_an_open_descriptor_gets_the_data_alone_where_it_stands(writer, output, descriptor):
    data = written(writer[0])
    Path("link").symlink_to("/dev/stdout")
    steps = f"printf start >&{descriptor}; {writer[0].format(output)} && printf end >&{descriptor}"
    assert shell(f"({steps}) {descriptor}> all").returncode == 0
    assert shell(f"{writer[0].format(output)} {descriptor}>> all").returncode == 0
    assert Path("all").read_bytes() == b"start" + data + b"end" + data


def test_links_are_written_through(writer):
    data = written(writer[0])
    Path("far").mkdir()
    Path("far/second").symlink_to("real")
    Path("first").symlink_to("far/second")
    assert shell(writer[0].format("first")).returncode == 0
    assert Path("far/real").read_bytes() == data
    Path("far/real").write_bytes(b"old")
    Path("far/real").chmod(0o640)
    assert shell(writer[0].format("first")).returncode == 0
    assert (Path("far/real").read_bytes(), Path("far/real").stat().st_mode & 0o777) == (data, 0o640)
    assert Path("first").is_symlink()
    assert Path("far/second").is_symlink()
    Path("loop").symlink_to("loop")
    refused(writer[0].format("loop"), "Too many levels")


def test_a_named_pipe_stays_one(writer):
    os.mkfifo("pipe")
    assert shell(f"cat pipe > got & {writer[0].format('pipe')} && wait").returncode == 0
    assert Path("got").read_bytes() == written(writer[0])
    assert Path("pipe").is_fifo()


def test_several_outputs_appear_together_or_not_at_all():
    Path("a.npy").write_bytes(b"precious")
    refused(f"{COMMAND} run p.lwp x.npy --output a.npy,./a.npy", "another output")
    refused(f"{COMMAND} run p.lwp x.npy --output a.npy,/dev/full", "No space")
    with pytest.raises(OSError, match="No space"):
        _files.write_files({Path("a.npy"): "new", Path("/dev/full"): "new"})
    assert Path("a.npy").read_bytes() == b"precious"
    assert not list(Path().glob(".lanewise*"))
    assert shell(f"{COMMAND} run p.lwp x.npy --output a.npy,- --time").returncode == 2


def test_a_saved_program_is_its_bytes():
    assert Path("p.lwp").read_bytes() == bytes(gemm_program(integers((30, 8), np.int8)))


def test_inspect_takes_no_memory_for_the_arena():
    builder = _core.new_builder()
    tensors = [
        _core.add_tensor(builder, kind, kind, None, "uint8", (2**32,), None, 0, None, 0, None, None)
        for kind in ("input", "output")
    ]
    _core.add_command(builder, struct.pack("<HHIII8x", 1, 256, 0, 1, 1) + b"".join(tensors))
    Path("huge.lwp").write_bytes(_core.build_program(builder))
    done = shell(f"ulimit -v 100000; {COMMAND} inspect huge.lwp")
    assert done.returncode == 0, done.stderr
    assert str(2**33) in done.stdout.decode()
