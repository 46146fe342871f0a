"""lanewise export and tools/measure-firmware.sh, as their users run them."""

import json
import os
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from kinds import recurrent
from tflite_graph import Graph

import lanewise

ROOT = Path(__file__).resolve().parents[3]
DATA = Path(os.environ["LANEWISE_TEST_DATA"])
COMMAND = ROOT / "build/native/bin/lanewise"
MEASURE = ROOT / "tools/measure-firmware.sh"
SINE = DATA / "tflite-micro/hello_world_int8.tflite"
ODD_NAMES = ['*/ #error out\n/* "quoted" \\', "??/\r\n%s%n", "größe\u202e\x7f1", "$(exit 1) `exit 1`"]


def run(*words, **options):
    return subprocess.run(words, capture_output=True, check=False, **options)


def output_of(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def build_for_host(folder, model, main):
    output_of(COMMAND, "export", model, folder / "net.c", "--cpu", "generic")
    (folder / "main.c").write_text(f'#include "net.h"\n#include <stdio.h>\nint main(void) {{ {main} }}\n')
    flags = [
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{ROOT}",
        f"-I{ROOT}/abi/include",
        "-Wl,--gc-sections",
    ]
    output_of("cc", *flags, "main.c", "net.c", ROOT / "build/native/liblanewise.a", "-lm", cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text(tmp_path, name):
    graph = Graph()
    source = graph.fixed([1, 8], 0.1)
    result = graph.add("FULLY_CONNECTED", graph.weights(source, [3, 8], 0), graph.fixed([1, 3], 0.1))
    graph.tensors[source].name, graph.tensors[result].name = name, name[::-1]
    (tmp_path / "m.tflite").write_bytes(graph.file([source], [result]))
    program = build_for_host(
        tmp_path, tmp_path / "m.tflite", 'printf("%s|%s", NET_INPUT_0_NAME, NET_OUTPUT_0_NAME);'
    )
    assert output_of(program).decode() == f"{name}|{name[::-1]}"
    output_of("c++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", tmp_path / "net.h")


def test_reset_restores_the_state(tmp_path):
    model = tmp_path / "m.tflite"
    model.write_bytes(recurrent())
    main = """
        for (int step = 0; step < 24; step++) {
            if (step % 12 == 0)
                net_reset();
            for (int i = 0; i < NET_INPUT_0_COUNT; i++)
                NET_INPUT_0[i] = (int8_t)(i - 80);
            net_run();
            fwrite(NET_OUTPUT_0, sizeof *NET_OUTPUT_0, NET_OUTPUT_0_COUNT, stdout);
        }"""
    program = lanewise.Program(lanewise.tflite.import_model(model))
    frames = np.arange(-80, 80, dtype=np.int8).reshape(1, 4, 40)
    wanted = [program.run(frames)[0].tobytes() for _ in range(12)]
    assert len(set(wanted)) > 1
    assert output_of(build_for_host(tmp_path, model, main)) == b"".join(wanted) * 2


def test_the_checksum_is_zlibs():
    """Files of 2,412 bytes or more take a shorter way, 1,200 bytes at a time."""
    sizes = set()
    for path in DATA.glob("**/*.tflite"):
        file = bytes(lanewise.tflite.import_model(path))
        sizes.add(len(file))
        assert int.from_bytes(file[8:12], "little") == zlib.crc32(file[12:]), path
    assert min(sizes) < 2412 < max(sizes)


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_inspect_gives_the_scratch_of_the_core(tmp_path, core):
    (tmp_path / "m.lwp").write_bytes(lanewise.tflite.import_model(DATA / "mlperf-tiny/kws_ref_model.tflite"))
    output_of(COMMAND, "export", "m.lwp", "net.c", "--cpu", core, cwd=tmp_path)
    (scratch,) = re.findall(r"NET_SCRATCH_BYTES (\d+)", (tmp_path / "net.h").read_text())
    assert re.search(
        rf"{core} +{scratch} bytes of scratch", output_of(COMMAND, "inspect", tmp_path / "m.lwp").decode()
    )


def test_the_source_refuses_a_core_without_its_tier(tmp_path):
    output_of(COMMAND, "export", SINE, "net.c", "--cpu", "cortex-m55", cwd=tmp_path)
    flags = ["-mthumb", "-mfloat-abi=hard", f"-I{ROOT}", f"-I{ROOT}/abi/include", "-fsyntax-only"]
    output_of("arm-none-eabi-gcc", "-mcpu=cortex-m55+nomve.fp", *flags, tmp_path / "net.c")
    assert (
        b"exported for cortex-m55"
        in run("arm-none-eabi-gcc", "-mcpu=cortex-m4", *flags, tmp_path / "net.c").stderr
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["m.tflite", 'a"b.c', "--cpu", "cortex-m4"], "only letters"),
        (["m.tflite", "net.c", "--cpu", "cortex-m4", "--name", "a;b"], "no identifier"),
        (["m.tflite", "net.c", "--cpu", "cortex-m0"], "--cpu must be"),
        (["cut.tflite", "net.c", "--cpu", "cortex-m4"], "could not import cut.tflite"),
    ],
)
def test_a_refusal_leaves_the_old_files(tmp_path, words, cause):
    files = {
        "m.tflite": SINE.read_bytes(),
        "cut.tflite": SINE.read_bytes()[:900],
        "net.c": b"old",
        "net.h": b"old",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = run(COMMAND, "export", *words, cwd=tmp_path)
    assert done.returncode != 0
    assert cause in done.stderr.decode()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55"])
def test_the_json_stands_alone(tmp_path, core):
    name = 'it\'s a $(model) "1".tflite'
    shutil.copyfile(SINE, tmp_path / name)
    figures = json.loads(output_of(MEASURE, name, "--cpu", core, "--json", cwd=tmp_path))
    assert list(figures) == [
        "instructions",
        "flash_bytes",
        "arena_bytes",
        "scratch_bytes",
        "stack_bytes",
        "equals_host",
    ]
    assert figures["equals_host"] is True
    assert 288 < figures["instructions"] < 2000  # It has 288 weights.
    assert figures["flash_bytes"] > 288


def test_the_layers_add_up():
    table = output_of(MEASURE, DATA / "wake-words/vad.tflite", "--cpu", "cortex-m4").decode()
    layers = [int(count) for count in re.findall(r"_routine_\w+ +(\d+)", table)]
    assert sum(layers) == pytest.approx(int(re.findall(r"^instructions +(\d+)", table, re.M)[0]), rel=0.02)


def test_a_damaged_model_gives_no_figures(tmp_path):
    (tmp_path / "cut.tflite").write_bytes(SINE.read_bytes()[:900])
    done = run(MEASURE, tmp_path / "cut.tflite", "--cpu", "cortex-m4", "--json")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"cut.tflite" in done.stderr
