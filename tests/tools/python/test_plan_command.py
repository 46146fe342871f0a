"""lanewise plan, with a checker of its own."""

import csv
import io
import os
import statistics
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(os.environ["LANEWISE_LIBRARY"]).resolve().parent / "bin" / "lanewise"
HEADER = "id,lower,upper,size"
CLEAN = f"{HEADER}\na,0,2,1048576\nb,1,3,2048\nc,2,4,100\n"
PLANNED = f"{HEADER},offset\na,0,2,1048576,0\nb,1,3,2048,1048576\nc,2,4,100,0\n"


def plan(text, *options, status=0):
    data = text if isinstance(text, bytes) else text.encode()
    done = subprocess.run([PROGRAM, "plan", "-", *options], input=data, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def checked_bytes(problem, planned):
    given, rows = (list(csv.reader(io.StringIO(text))) for text in (problem, planned))
    assert [row[:-1] for row in rows] == given
    lower, upper, size, offset = np.array([row[1:] for row in rows[1:]], np.int64).T
    meet = (lower[:, None] < upper) & (offset[:, None] < offset + size)
    assert offset.min() >= 0
    assert (meet & meet.T).sum() == len(size)
    return (offset + size).max()


@pytest.mark.skipif("LANEWISE_TEST_DATA" not in os.environ, reason="LANEWISE_TEST_DATA is not set")
def test_minimalloc_problems():
    paths = sorted(Path(os.environ["LANEWISE_TEST_DATA"], "minimalloc").glob("*.csv"))
    assert len(paths) == 11
    ratios = []
    for path in paths:
        problem = path.read_text()
        ratios.append(checked_bytes(problem, plan(problem)[0]) / int(path.suffixes[0][1:]))
        assert plan(problem, "--effort", "3") == plan(problem, "--effort", "3")
    assert statistics.geometric_mean(ratios) <= 1.01, ratios


def test_table_and_summary():
    summary = "lanewise: arena: 3 buffers in 1050624 bytes, 1.000 times the lower bound of 1050624\n"
    assert plan(CLEAN) == (PLANNED, summary)
    assert "does not fit" in plan(CLEAN, "--capacity", "1000", status=1)[1]
    assert "valid" in plan(PLANNED, "--check")[1]
    overlap = plan(PLANNED.replace("2048,1048576", "2048,7"), "--check", status=1)[1]
    assert "'a' (line 2) and 'b' (line 3) share byte 7" in overlap


def test_optional_columns():
    rows = ["a,0,2,10,,3,,,x", "b,1,3,10,16,,,,", "c,2,4,4,,,,b,", 'd,0,4,5,,,SRAM,,"y, ""z"""']
    found = plan("\n".join([f"{HEADER},alignment,offset,memory,alias_of,note", *rows]))[0].splitlines()
    assert found[1:] == [
        "a,0,2,10,,,,x,3",
        "b,1,3,10,16,,,,16",
        "c,2,4,4,,,b,,16",
        'd,0,4,5,,SRAM,,"y, ""z""",0',
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1048576", "1.048.576").replace("100", "100,00"),
        CLEAN.replace(",", "\t").replace("2048", "2\u00a0048"),
        "My plan,,,\n\n" + CLEAN.replace(HEADER, 'ID, Lower ,"upper",SIZE').replace("\n", ",,\n,,,\n"),
        CLEAN.replace("1048576", '"1,048,576"').replace("100", "100.0").replace("2048", "2.048E+03"),
    ],
)
def test_csv_as_spreadsheets_save_it(text):
    assert plan(text)[0] == PLANNED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("", "is empty"),
        (CLEAN.replace("upper", "end"), "a column 'upper'"),
        (CLEAN.replace("1048576", "1.05E+06"), "line 2: size is '1.05E+06', in which"),
        (CLEAN.replace(",", ";").replace("2048", "2.048"), "thousands or decimals"),
        (CLEAN.replace("2048", "2,048"), "line 3 has 5 cells"),
        (CLEAN.replace("2048", "20.5"), "not a whole number"),
        (CLEAN.replace("2048", "9" * 20), "too large"),
        (CLEAN.replace("2048", "-1"), "must be from 0"),
        (CLEAN.replace("b,1", '"b,1'), "line 3: a quote is never closed"),
        (CLEAN.replace("b,", "a,"), "both have the id 'a'"),
        (CLEAN.replace("b,1", "b,9"), "'b' (line 3): upper is 3"),
        (CLEAN + "Total,3,9,1050724\n", "line 5 adds up the others"),
        ("id,lower,upper,size,memory\na,0,1,8,SRAM\nb,0,1,8,sram\n", "'SRAM' and 'sram', which differ only"),
    ],
)
def test_a_bad_file_names_the_cause(text, cause):
    printed, message = plan(text, status=1)
    assert cause in message
    assert not printed


def test_picture_keeps_names_as_text():
    name = "<script>&'é"
    text = CLEAN.replace("a,", f"{name},").encode().replace(b"b,", b"\xe9\x01,")
    page = ET.fromstring(plan(text, "--svg", "-")[0])
    boxes = page.findall(".//{*}rect")
    assert [box[0].text.split(":")[0] for box in boxes] == [name, "\ufffd\ufffd", "c"]
    assert not page.findall(".//{*}script")
    a, b, _ = ({key: float(box.get(key)) for key in ("x", "y", "width", "height")} for box in boxes)
    assert (b["x"] - a["x"], b["y"] + b["height"]) == pytest.approx((a["width"] / 2, a["y"]), abs=0.02)
