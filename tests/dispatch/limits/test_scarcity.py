"""The lanewise command with too little memory, and on files that claim to be enormous."""

import itertools
import os
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

BUILD = Path(os.environ["LANEWISE_LIBRARY"]).resolve().parent
PROGRAM = Path(__file__).resolve().parents[2] / "abi/formats/format1.lwp"
MARK = b"(an allocation failed)\n"
TABLE = b"id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,8\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.arange(24, dtype=">f4").reshape(1, 2, 3, 4))
    np.save("scales.npy", np.ones(4, np.float32))
    np.save("image.npy", np.ones((3, 6, 6, 2), np.int8))
    for name in ("a.png", "a.jpg"):
        Image.new("RGB", (20, 10), "teal").save(name)
    Path("a.csv").write_bytes(TABLE + b"".join(b"%s%d,%d,99,1\n" % (b"&" * 200, i, i) for i in range(20)))
    shutil.copy(PROGRAM, "a.lwp")


def run(line, **options):
    """Gives the process, and takes away the files that it made."""
    before = set(Path().iterdir())
    command = [BUILD / "bin" / "lanewise", *line.split()]
    done = subprocess.run(command, input=TABLE, capture_output=True, check=False, **options)
    made = {path: path.read_bytes() for path in set(Path().iterdir()) - before}
    for path in made:
        path.unlink()
    return done, made


@pytest.mark.parametrize(
    "line",
    [
        "convert x.npy y.npy --scale scales.npy --axis 3",
        "convert x.npy - --dtype bf16 --axes NHWC --layout SIMA",
        "preprocess a.png y.png --size 8x8",
        "preprocess a.jpg y.npy --size 8x8",
        "plan a.csv --svg y.svg",
        "plan -",
        "inspect a.lwp",
        "inspect x.npy",
        "run a.lwp image.npy --output y.npy",
        "selftest",
        "demo",
    ],
)
def test_each_allocation_may_fail(line):
    """The C library does without some, such as a stream's buffer. The results must then be the usual ones."""
    usual, results = run(line)
    assert usual.returncode == 0, usual.stderr
    assert all(text.endswith(b"</svg>\n") for path, text in results.items() if path.suffix == ".svg")
    errors = 0
    for number in range(6) if line in ("selftest", "demo") else itertools.count():
        scarce = {"LD_PRELOAD": str(BUILD / "tests/limits/libscarce.so"), "LANEWISE_TEST_FAIL": str(number)}
        done, made = run(line, env=os.environ | scarce)
        if MARK not in done.stderr:
            break
        if done.returncode == 0:
            assert made == results, number
            assert done.stdout == usual.stdout or line == "demo", number
        else:
            errors += 1
            message = done.stderr.partition(MARK)[2].lower()
            assert (done.returncode, made) == (1, {}), (number, message)
            assert message.startswith(b"lanewise: "), number
            assert b"memory" in message or b"allocated" in message, (number, message)
    assert errors


def npy(header):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()


def png(width, height):
    parts = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"")]
    chunks = (struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def shaped(shape):
    return npy(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


ENORMOUS = {
    "2^48": ("convert big y.npy", shaped((2**40, 2**40))),
    "cut short": ("convert big y.npy", shaped((2**20, 2**20))),
    "8 axes": ("convert big y.npy", shaped((1,) * 9)),
    "header of 4294967295": ("inspect big", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
    "too many": ("preprocess big y.npy --size 8", png(2**20, 2**20)),
    "the limit is 64": ("plan big", b"id,lower,upper,size" + b",x" * 100),
    "1048576 rows": ("plan big", TABLE + b"a,0,1,1\n" * 2**20),
    "alive together": ("plan big", TABLE + b"".join(b"%d,0,1,1\n" % i for i in range(10000))),
    "of 4294967295": ("inspect big", b"LWPG" + struct.pack("<III", 1, 0, 2**32 - 1) + bytes(48)),
}


def set_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


@pytest.mark.parametrize("text", ENORMOUS)
def test_an_enormous_file_is_refused_under_caps(text):
    line, contents = ENORMOUS[text]
    Path("big").write_bytes(contents)
    done, made = run(line, preexec_fn=set_caps)
    assert (done.returncode, made) == (1, {})
    assert text in done.stderr.decode()
