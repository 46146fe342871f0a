"""The lanewise command, on files that numpy and ml_dtypes write."""

import ctypes
import io
import os
import pty
import re
import resource
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PROGRAM = Path(os.environ["LANEWISE_LIBRARY"]).resolve().parent / "bin" / "lanewise"
BF16 = ml_dtypes.bfloat16
DTYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0, **options):
    done = subprocess.run([PROGRAM, *line.split()], capture_output=True, check=False, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return done


def refused(line, text, status=1, **options):
    """The command fails with one line that has the text, and leaves the folder as it was."""
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = run(line, status, **options).stderr.decode()
    assert text in message
    assert message.startswith("lanewise: ")
    assert message.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def convert(array, flags=""):
    np.save("in.npy", array)
    run(f"convert in.npy out.npy {flags}")
    return np.load("out.npy")


def same(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


def noise(*shape, dtype=np.float32):
    return (np.random.default_rng(1).random(shape, np.float32) * 100).astype(dtype)


def quantized(x, scale, zero_point=0, dtype=np.int8):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(x / np.float32(scale)) + zero_point, limits.min, limits.max).astype(dtype)


def saved(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def test_help_and_version():
    listing = run("--help").stdout.decode()
    for name in ["info", "demo", "convert", "inspect"]:
        assert name in listing
        assert run(f"{name} --help").stdout.startswith(f"usage: lanewise {name}".encode())
    assert run("--version").stdout.split()[1] in run("info").stdout
    assert run("", 2).stderr.decode() == listing
    refused("frobnicate", "no command 'frobnicate'", 2)


def test_info_follows_the_ceiling():
    assert re.search(rb"tier: +scalar", run("info", env={"LANEWISE_ISA": "scalar"}).stdout)
    refused("info", "scalar", env={"LANEWISE_ISA": "nonsense"})


def test_demo():
    tier = re.search(r"tier: +(\w+)", run("info").stdout.decode())[1]
    output = run("demo").stdout.decode()
    assert f"tier {tier}" in output
    assert len(re.findall(r"identical +\w+", output)) == 6


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_form_of_npy(dtype):
    array = noise(2, 3, 5, dtype=dtype)
    for version in [(1, 0), (2, 0), (3, 0)]:
        for endian in "<>":
            for order in "CF":
                data = saved(array.astype(array.dtype.newbyteorder(endian), order=order), version)
                Path("in.npy").write_bytes(data)
                run("convert in.npy out.npy")
                same(np.load("out.npy"), array)
                assert Path("in.npy").read_bytes() == data
    same(
        convert(noise(7), f"--dtype {dtype} --round {'even' if 'float' in dtype else 'zero'}"),
        noise(7).astype(dtype),
    )


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_odd_shapes(shape):
    array = np.asarray(noise(*shape))
    same(convert(array, "--dtype fp64"), array.astype(np.float64))
    run("convert in.npy out.bin")
    run(f"convert out.bin back.npy --from-dtype fp32 --shape ({','.join(map(str, shape))})")
    same(np.load("back.npy"), array)
    assert f"elements:   {array.size}\n" in run("inspect in.npy").stdout.decode()


def test_bfloat16_and_bool():
    array = noise(4, 9)
    same(convert(array, "--dtype bf16").view(BF16), array.astype(BF16))
    for stored in [array.astype(BF16), np.asfortranarray(array.astype(BF16)), array.astype(BF16).view("V2")]:
        same(convert(stored, "--dtype fp32"), array.astype(BF16).astype(np.float32))
    same(
        convert(array.astype(BF16).view(np.uint16), "--from-dtype bf16 --dtype fp32"),
        array.astype(BF16).astype(np.float32),
    )
    same(convert(array > 50), (array > 50).astype(np.uint8))


def test_headers_from_other_writers():
    for header in [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 1L), }   \n",
        '{"shape":(2,1,),"fortran_order":False,"descr":"=i2"}',
    ]:
        Path("in").write_bytes(
            b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + b"\1\0\2\0"
        )
        run("convert in out.NPY")
        same(np.load("out.NPY"), np.array([[1], [2]], np.int16))


GOOD = saved(noise(2, 3))
DAMAGE = [
    (b"", "is empty"),
    (GOOD[:-1], "promises 24 bytes of data, but 23 follow"),
    (GOOD + b"\n", "too long"),
    (GOOD + GOOD, "several arrays"),
    (GOOD[:40], "within the .npy header"),
    (GOOD[:6] + b"\4" + GOOD[7:], "version 4.0"),
    (b"PK\3\4" + GOOD, "zip archive"),
    (b"\x1f\x8b" + GOOD, "gzip"),
    (b"1,2,3\n", "not a .npy file"),
    (GOOD.replace(b"False", b"Maybe"), "expected True or False at byte 44"),
    (GOOD.replace(b"(2, 3)", b"(-2,3)"), "expected a size"),
    (GOOD.replace(b"shape", b"\x1b[2Je"), "unknown key '?[2Je'"),
    (GOOD.replace(b"'shape': (2, 3),", b" " * 16), "has no 'shape'"),
    (GOOD.replace(b"3), }" + b" " * 20, b"3" * 21 + b"), }"), "limit of 2^48"),
    (GOOD.replace(b"2, 3), }" + b" " * 20, b"4" * 11 + b", " + b"4" * 11 + b"), }"), "limit of 2^48"),
    (saved(np.zeros((1,) * 9)), "limit of 8 axes"),
    (saved(np.zeros(2, np.complex64)), "complex"),
    (saved(np.zeros(2, np.uint64)), "uint64"),
    (saved(np.zeros(2, ml_dtypes.float8_e4m3fn)), "8-bit floats"),
    (saved(np.array(["a"])), "strings"),
    (saved(np.array([{}])), "Python objects"),
    (saved(np.zeros(2, [("\u03b1", "f4")]), (3, 0)), "structured"),
]


@pytest.mark.parametrize(("data", "text"), DAMAGE, ids=[text for _, text in DAMAGE])
def test_damaged_files(data, text):
    Path("in.npy").write_bytes(data)
    Path("out.npy").write_bytes(b"precious")
    refused("convert in.npy out.npy", text)
    refused("inspect in.npy", text)


def test_every_cut_and_changed_header_byte_is_read_right_or_refused():
    for place in range(72):
        Path("in.npy").write_bytes(GOOD[:place])
        refused("convert in.npy out.npy", "in.npy")
        Path("in.npy").write_bytes(GOOD[:place] + bytes([GOOD[place] ^ 0x14]) + GOOD[place + 1 :])
        refused("convert in.npy out.npy", "in.npy")


def test_quantization():
    x = noise(2, 3, 4) - 50
    same(convert(x, "--scale 0.1"), quantized(x, 0.1))
    same(convert(x, "--scale=0.3 --zero-point=133 --dtype=uint8"), quantized(x, 0.3, 133, np.uint8))
    same(convert(x, "--scale 2 --inverse-scale --zero-point -3"), quantized(x, 0.5, -3))
    scales, zeros = np.float32([[0.5], [0.7], [0.9]]), np.int8([[1], [-2], [3]])
    np.save("s.npy", scales)
    q = quantized(x, scales, zeros)
    for flags in [
        "--scale 0.5,0.7,0.9 --axis 1",
        "--scale s.npy --axis -2",
        "--scale s.npy --axes NCW --axis c",
    ]:
        same(convert(x, f"{flags} --zero-point 1,-2,3"), q)
    real = (q.astype(np.float32) - zeros) * scales
    same(convert(q, "--from-scale s.npy --from-zero-point 1,-2,3 --from-axis 1"), real)
    np.save("s.npy", noise(2, 3) + 1)
    same(convert(x, "--scale s.npy --axis rows"), quantized(x, noise(2, 3, 1) + 1))


def test_rounding():
    for mode, wanted in {
        "even": [2, -2],
        "zero": [2, -2],
        "up": [3, -2],
        "down": [2, -3],
        "away": [3, -3],
    }.items():
        assert convert(np.float32([2.5, -2.5]), f"--dtype int8 --round {mode}").tolist() == wanted
    assert convert(np.float32([3.5]), "--dtype int8 --round zero").tolist() == [3]


def test_orders_of_axes():
    x = noise(2, 3, 4, 5)
    for stored in [x, np.asfortranarray(x)]:
        for flags in ["--from-layout NCHW --layout NHWC", "--axes nchw --layout nhwc", "--layout ACDB"]:
            same(convert(stored, flags), x.transpose(0, 2, 3, 1))
        same(convert(stored, "--from-layout NCHW --axes NHWC"), x.transpose(0, 2, 3, 1))
        same(convert(stored, "--from-layout ADBC"), x.transpose(0, 2, 3, 1))
        same(convert(stored, "--from-layout NCHW"), x)


@pytest.mark.parametrize("shape", [(1, 24, 32, 3), (1, 7, 7, 64), (2, 9, 9, 5)])
def test_channels_come_last_where_the_sizes_show_it(shape):
    same(convert(noise(*shape), "--layout NCHW"), noise(*shape).transpose(0, 3, 1, 2))


@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NC4HW4", "SIMA"])
@pytest.mark.parametrize("shape", [(1, 3, 24, 24), (1, 64, 7, 7), (1, 512, 4, 4), (1, 8, 8, 8), (2, 5, 6, 7)])
def test_other_sizes_need_axes(shape, layout):
    np.save("in.npy", noise(*shape))
    refused(f"convert in.npy out --layout {layout}", "--axes is missing", 2)


def test_a_quantization_that_is_left_out_is_named():
    np.save("in.npy", np.uint8([120, 150]))
    refused("convert in.npy out --scale 0.1", "--from-scale is missing", 2)
    refused("convert in.npy out --from-scale 0.1 --dtype int8", ": --scale is missing", 2)


def test_the_dtype_follows_the_quantization_or_is_asked_for():
    same(convert(np.float32([-1, 2]), "--scale 0.1 --zero-point 128"), np.uint8([118, 148]))
    same(convert(np.uint8([118, 138]), "--from-scale 1 --from-zero-point 128 --scale 1"), np.int8([-10, 10]))
    refused("convert in.npy out --from-scale 1 --from-zero-point 128 --scale 0.1", "--dtype is missing", 2)
    same(convert(np.float32([0, 1.27]), "--scale 0.01"), np.int8([0, 127]))
    same(convert(np.float32([0, 0.5, 1]), "--scale 0.004 --dtype int8"), np.int8([0, 125, 127]))
    refused("convert in.npy out --scale 0.004", "--dtype is missing", 2)


def test_blocked_layout_has_its_stored_dimensions():
    x = noise(2, 3, 5, 6)
    wanted = np.pad(x, [(0, 0)] * 3 + [(0, 2)]).reshape(2, 3, 5, 2, 4).transpose(1, 3, 2, 0, 4)
    same(convert(x, "--axes NHWC --layout HCWNC4"), wanted)
    same(convert(x.transpose(0, 3, 1, 2), "--axes NCHW --layout HCWNC4"), wanted)


def test_the_documented_tiles():
    x = (np.arange(18, dtype=np.uint16) * 257 + 0x8101).reshape(3, 3, 2)
    wanted = bytes.fromhex(
        "01028182 03048384 07088788 090a898a 05068586 0b0c8b8c 00000000 00000000"
        "0d0e8d8e 0f108f90 00000000 00000000 11129192 00000000 00000000 00000000"
    )
    assert convert(x, "--tile 2x2x2 --byte-planes --tile-align 16").tobytes() == wanted
    assert convert(x, "--axes HWC --layout sima --tile 2x2x2").tobytes() == wanted
    assert convert(x.transpose(2, 0, 1), "--axes CHW --layout sima --tile 2x2x2").tobytes() == wanted


def layout_flags():
    names = run("convert --help").stdout.decode().split("Layouts:")[1].split("\n\n")[0].split()
    assert len(names) == 14
    return [f"--layout {name}" for name in names] + [
        "--layout SIMA --tile 2x4x4",
        "--tile 2x0x3 --tile-order 3,1,0,2 --full-tiles --tile-align 7",
        "--inner-block 4x2 --byte-planes",
    ]


@pytest.mark.parametrize("middle", ["middle.bin", "middle.npy"])
@pytest.mark.parametrize("axes", ["--axes NHWC", "--axes NCHW"])
def test_to_every_layout_and_back(middle, axes):
    x = noise(2, 5, 19, 6, dtype=np.float16)
    np.save("in.npy", x)
    for flags in layout_flags():
        run(f"convert in.npy {middle} {flags} {axes}")
        back = flags.replace("--", "--from-")
        run(f"convert {middle} out.npy {back} {axes} --from-dtype fp16 --shape 2x5x19x6")
        same(np.load("out.npy"), x)


MISUSE = [
    ("in.npy", "needs INPUT OUTPUT", 2),
    ("in.npy a b", "does not expect 'b'", 2),
    ("in.npy out --dtyp int8", "no option --dtyp", 2),
    ("in.npy out --from-round up", "no option --from-round", 2),
    ("in.npy out --dtype", "needs a value", 2),
    ("in.npy out --dtype int8 --dtype int8", "given twice", 2),
    ("in.npy out --dtype int4", "must be one of: int8", 2),
    ("in.npy out --layout NHWX", 'layout "NHWX"', 1),
    ("in.npy out --layout HWC", "tensor.rank is 4, but HWC has 3 axes", 1),
    ("in.npy out --layout NCHW --tile 2", "cannot be combined", 2),
    ("in.npy out --tile 2x2x2x2x2", "more than 4 numbers", 2),
    ("in.npy out --tile 2.5", "whole numbers", 2),
    ("in.npy out --tile-order 0,1,1,2", "each of 4 axes once", 1),
    ("in.npy out --axes NCH", "each of 4 axes", 2),
    ("in.npy out --scale 0", "finite and positive", 1),
    ("in.npy out --scale 0,5", "--axis must say", 2),
    ("in.npy out --scale 1,2 --axis 1", "needs 3", 1),
    ("in.npy out --scale 1 --zero-point 200 --dtype int8", "does not fit int8", 1),
    ("in.npy out --scale 1 --zero-point 0.5", "whole number", 1),
    ("in.npy out --scale 1 --dtype fp16", "only integers", 2),
    ("in.npy out --zero-point 1", "needs --scale", 2),
    ("in.npy out --dtype fp16 --round up", "round_mode", 1),
    ("in.npy out --from-layout NC4HW4", "needs --shape", 2),
    ("in.npy out --from-layout NCHW --shape 2x4x5x3", "has size 3 in dimension 1", 1),
    (
        "in.npy out --tile 1048576x1048576x64 --full-tiles --tile-order 0,1,2,3 --dtype fp64",
        "limit of 2^48",
        1,
    ),
    ("in.npy out --tile 1048576x1048576x16 --full-tiles", "more than the disk has free", 1),
    ("in.npy missing/out", "cannot write missing/out", 1),
    ("in.npy .", "cannot write .", 1),
    ("missing.npy out", "cannot open missing.npy", 1),
    (". out", "cannot read .", 1),
    ("raw out", "--from-dtype and --shape", 2),
    ("raw out --from-dtype int16 --shape 3", "holds 5 bytes", 1),
]


@pytest.mark.parametrize(("line", "text", "status"), MISUSE)
def test_misuse(line, text, status):
    np.save("in.npy", noise(2, 3, 4, 5))
    Path("raw").write_bytes(b"12345")
    refused(f"convert {line}", text, status)


def test_pipes():
    x = noise(50000)
    assert run("convert - - --dtype fp16", input=saved(x)).stdout == x.astype(np.float16).tobytes()


def open_terminal():
    if Path("/dev/pts").is_dir() and not Path("/dev/pts/ptmx").exists():
        pytest.skip("/dev/pts is not mounted, as in a plain chroot")
    return pty.openpty()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.npy"
    np.save(path, noise(1, 1031, 1100, 15))
    yield path
    path.unlink()


def on_a_terminal(line):
    controller, terminal = open_terminal()
    process = subprocess.Popen([PROGRAM, *line.split()], stdout=subprocess.DEVNULL, stderr=terminal)
    return process, controller, terminal


@pytest.mark.parametrize(
    "flags", ["--layout NCHW", "--layout NHWC4", "--layout NC4HW4", "--layout SIMA --tile 100x64x4"]
)
def test_long_jobs_show_progress_and_stay_right(large, flags):
    scales = np.linspace(0.5, 2, 15, dtype=np.float32)
    np.save("s.npy", scales)
    process, controller, terminal = on_a_terminal(
        f"convert {large} middle {flags} --axes NHWC --scale s.npy --axis 3"
    )
    assert process.wait(120) == 0
    shown = os.read(controller, 65536)
    os.close(controller)
    os.close(terminal)
    assert len(set(re.findall(rb"\rconverting +(\d+)%", shown))) > 1
    assert b"%\r\x1b[K" in shown
    back = f"{flags.replace('--', '--from-')} --from-dtype int8 --from-scale s.npy --from-axis 3"
    assert not run(f"convert middle out.npy {back} --shape 1x1031x1100x15 --axes NHWC").stderr
    assert np.array_equal(np.load("out.npy"), quantized(np.load(large), scales) * scales)
    Path("out.npy").unlink()


def test_a_large_file_is_not_copied_to_the_heap(large):
    limit = 16 << 20
    run(
        f"convert {large} out.npy --axes NHWC --layout NCHW --dtype bf16",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert np.load("out.npy", mmap_mode="r").shape == (1, 15, 1031, 1100)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_output(large, number):
    Path("out.npy").write_bytes(b"precious")
    # On a stopped terminal, the run waits at its first progress report, with the output open.
    controller, terminal = open_terminal()
    termios.tcflow(terminal, termios.TCOOFF)
    process = subprocess.Popen(
        [PROGRAM, "convert", large, "out.npy"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(Path().iterdir())) < 2 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(number)
    assert process.wait(120) == -number
    os.close(controller)
    os.close(terminal)
    assert Path("out.npy").read_bytes() == b"precious"
    assert len(list(Path().iterdir())) == 1 + (number == signal.SIGKILL)


def test_inspect_an_array():
    np.save("in.npy", np.asfortranarray(np.array([[1, np.nan, 6], [-4, np.inf, np.nan]], ">f4")))
    output = run("inspect in.npy").stdout.decode()
    for text in ["Fortran order, big-endian", "fp32[2, 3]", "from -4 to 6, mean 1\n", "2 NaN, 1 infinite"]:
        assert text in output
    np.save("in.npy", np.arange(10001))
    assert b"from 0 to 10000, mean 5000\n" in run("inspect in.npy").stdout
    Path("raw").write_bytes(bytes(100))
    refused("inspect raw", "has 100 bytes and is no .npy file")


def descriptor(dtype, sizes, address=0x1000, kind=0):
    width = {1: 1, 3: 4, 6: 4, 7: 1}[dtype]
    strides = np.empty(sizes, f"V{width}").strides
    unused = [0] * (8 - len(sizes))
    fields = [
        dtype,
        0,
        kind,
        0,
        address,
        width * int(np.prod(sizes)),
        len(sizes),
        *sizes,
        *unused,
        *strides,
        *unused,
    ]
    return struct.pack("<4I2Q24xI12x16q184x", *fields)


def block(operation, inputs, *parts):
    return struct.pack("<2H3I8x", 1, operation, 0, inputs, 1) + b"".join(parts)


def inspected(data, status=0):
    Path("file").write_bytes(data)
    done = run("inspect file", status)
    return (done.stdout + done.stderr).decode()


def test_inspect_command_blocks():
    cast = block(8, 1, descriptor(6, [2, 3]), descriptor(1, [2, 3], 0x2000), struct.pack("<I", 1))
    for text in ["(CAST)", "fp32[2, 3] dense, 24 bytes, at 0x1000", "int8[2, 3]", "toward zero", "kernel:"]:
        assert text in inspected(cast)
    assert "sizes[1]" in inspected(block(8, 1, descriptor(6, [2, 3]), descriptor(1, [2, 4])), 1)
    assert "command_bytes is 100" in inspected(cast[:100], 1)
    assert "abi_version is 2" in inspected(b"\2" + cast[1:], 1)
    assert "op_type is 999" in inspected(block(999, 1), 1)


def test_inspect_follows_no_address_in_a_block():
    tensors = [
        descriptor(7, [1, 8, 8, 4]),
        descriptor(1, [5, 2, 2, 4], 0x10, 2),
        bytes(768),
        descriptor(3, [1, 4, 7, 5]),
    ]
    output = inspected(block(258, 4, *tensors, struct.pack("<16x3I", 1, 2, 0)))
    assert re.search(r"weights: +int8\[5, 2, 2, 4\] packed.*at 0x10\n +bias: +absent", output)
    assert re.search(r"stride: +2, 1\n", output)


def test_inspect_packed_weights():
    library = ctypes.CDLL(os.environ["LANEWISE_LIBRARY"])
    weights = noise(20, 9, dtype=np.int8)
    tensors = [
        descriptor(7, [4, 20], 0),
        descriptor(1, [20, 9], weights.ctypes.data),
        bytes(768),
        descriptor(3, [4, 9], 0),
    ]
    gemm = block(257, 4, *tensors)
    info = (ctypes.c_uint64 * 16)()
    assert library.lw_query(None, gemm, ctypes.c_size_t(len(gemm)), info, None) == 0
    packed = ctypes.create_string_buffer(info[1])
    assert (
        library.lw_pack_weights(
            None, gemm, ctypes.c_size_t(len(gemm)), packed, ctypes.c_size_t(info[1]), None
        )
        == 0
    )
    assert "int8, K = 20, N = 9, 1 matrix" in inspected(packed.raw)
    assert "bytes" in inspected(packed.raw[:-1], 1)
