"""The report, the comparison and the gate, on made-up results whose right answers are known."""

import json
import re
from xml.etree import ElementTree

import pytest
from lanewise_bench import figures, gate, results
from lanewise_bench.__main__ import main


def case(name, nanoseconds, **fields):
    return {"name": name, "real_time": nanoseconds, "time_unit": "ns", **fields}


def write(path, cases, **context):
    context = {"lanewise_format": "1", "tier": "avx2", "cpu": "some CPU"} | context
    path.write_text(json.dumps({"context": context, "benchmarks": cases}))
    return str(path)


def contest(item, own, exact, saturating):
    peer = {"operations": 1e6, "empty_call": "empty/1/ort"}
    return [
        case(f"{item}/lanewise", own, operations=1e6),
        case(f"{item}/ort-u8u8", exact + 1000, verdict="rounds", **peer),
        case(f"{item}/ort-u8u8-conv", 9 * exact, verdict="exact", **peer),
        case(f"{item}/ort-u8s8", saturating + 1000, verdict="saturates", **peer),
    ]


RESULTS = [
    case("empty/1/ort", 1000),
    case("peak/multiply/mul", 5000, operations=1e6, label="mul"),
    case("peak/exact/loop", 8000, operations=1e6, label="loop"),
    *contest("layers/gemm/square/1024", 10_000, 40_000, 8000),
    *contest("layers/depthwise/net/dw", 20_000, 5000, 4000),
    *contest("networks/net/1-thread", 1e6, 1.25e6, 1e6),
    case("overhead/gemm/16/lanewise", 208),
    case("overhead/gemm/1024/lanewise", 712),
    case("scaling/conv/a/b/1-thread", 300_000),
    case("scaling/conv/a/b/2-threads", 200_000),
    case("scaling/conv/a/short/1-thread", 100_000),
    case("scaling/conv/a/short/2-threads", 100_000),
    case(
        "cliffs/conv/odd/lanewise", 1, relative_cost=1.75, label="x_scalar beside cliffs/conv/plain/lanewise"
    ),
    case("later/copy/lanewise", 1000, bytes=12_500),
]


def test_targets(tmp_path):
    write(tmp_path / "a.json", RESULTS)
    found = [(target.value, target.met) for target in figures.targets(results.load(tmp_path / "a.json"))]
    values = [0.4, 0.2, 0.2, 0.8, 1, 200, 0.5, 1.5, 1.5, 1.75, 1]
    assert [value for value, _ in found] == pytest.approx(values)
    assert [index for index, (_, met) in enumerate(found) if met and index != 6] == [5]


def test_report_shows_a_suite_that_it_does_not_know(tmp_path, capsys):
    assert main(["report", write(tmp_path / "a.json", RESULTS)]) == 0
    assert re.search(r"copy/lanewise +\| +1.000 \| +12.5 \|", capsys.readouterr().out)
    assert not re.search("src=|href=|<script", (tmp_path / "report.html").read_text())


def test_text_stays_text(tmp_path):
    odd = '<b>&"|\x01\ud800'
    cases = [case("empty/1/ort", 1000), *RESULTS[1:3], *contest(f"layers/gemm/{odd}/x", 2000, 3000, 1500)]
    first = write(tmp_path / "<b>.json", cases, cpu=odd)
    second = write(tmp_path / "b.json", [*cases[:3], cases[3] | {"real_time": 4000}])
    assert main(["report", first]) == 0
    assert main(["compare", first, second, "--out", str(tmp_path / "trend.html")]) == 0
    for page in ("report.html", "trend.html"):
        text = (tmp_path / page).read_text()
        assert "<b>" not in text and "&lt;b&gt;&amp;" in text
    for chart in ("headline", "ratios", "peak"):
        assert '<b>&"|??' in "".join(ElementTree.parse(tmp_path / f"{chart}.svg").getroot().itertext())


def test_compare_flags_only_what_is_beyond_the_noise(tmp_path, capsys):
    times = {"steady": (100, 104, 100), "worse": (100, 100, 110), "better": (100, 80, 80)}
    times |= {"noisy": (100, 115, 100), "drift": (100, 104, 108)}
    files = [
        write(
            tmp_path / f"{i}.json",
            [
                case(f"s/{name}/lanewise", row[i], noise=0.1 * (name == "noisy"))
                for name, row in times.items()
            ],
        )
        for i in range(3)
    ]
    assert main(["compare", *files, "--out", str(tmp_path / "trend.html")]) == 0
    flagged = re.findall(r"s/(\w+)/lanewise +\| (\d → \d) .*(slower|faster)", capsys.readouterr().out)
    assert flagged == [
        ("worse", "2 → 3", "slower"),
        ("better", "1 → 2", "faster"),
        ("drift", "1 → 3", "slower"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_other_encodings_read_alike(tmp_path, encoding):
    path = tmp_path / "a.json"
    write(path, RESULTS)
    clean = results.load(path)
    path.write_text(path.read_text(), encoding=encoding)
    assert results.load(path) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("", "is empty"),
        ('{"context": {', "is not JSON"),
        ("[1]", "is not Google Benchmark JSON"),
        ('{"context": {}, "benchmarks": []}', "has no lanewise_format"),
        ('{"context": {"lanewise_format": "2"}, "benchmarks": []}', "has format '2'"),
        ([], "holds no benchmarks"),
        ([3], "benchmark 1: it has no name"),
        ([case("a/b/c", 0)], "real_time is 0"),
        ([case("a/b/c", float("nan"))], "real_time is nan"),
        ([case("a/b/c", 1, noise="x")], "noise is 'x'"),
        ([case("a/b/c", 1, time_unit="h")], "time_unit is 'h'"),
        ([case("a/b/c", 1, empty_call="gone")], "empty_call is not in the file"),
        ([case("a/b/c", 1)], "no case in common"),
    ],
)
def test_bad_files(tmp_path, capsys, content, message):
    bad, page = tmp_path / "bad.json", tmp_path / "trend.html"
    if isinstance(content, list):
        write(bad, content)
    elif content is not None:
        bad.write_text(content)
    assert main(["compare", write(tmp_path / "a.json", RESULTS), str(bad), "--out", str(page)]) == 2
    assert message in capsys.readouterr().err
    assert not page.exists()


def test_gate_counts_the_library_alone():
    profile = """positions: line
ob=/lib/libc.so.6
fn=memcpy
0 5000
ob=/build/liblanewise.so.0.1.0
fn=lw_execute
0 30
cob=/lib/libc.so.6
cfn=memcpy
calls=1 0
0 5000
0 12
ob=/build/bench/liblanewise_bench.so
fn=run_command
0 7
"""
    assert gate.own_instructions(profile) == 42


def test_gate_fails_at_five_percent():
    assert [gate.verdict(1000, count) for count in (950, 951, 1049, 1050)] == ["faster", "", "", "slower"]


def test_no_page_replaces_a_result_file(tmp_path, capsys):
    first, second = write(tmp_path / "summary.md", RESULTS), write(tmp_path / "b.json", RESULTS)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", first]) == 2
    assert main(["compare", first, second, "--out", second]) == 2
    assert capsys.readouterr().err.count("is also an input") == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_page_on_standard_output_comes_alone(tmp_path, capfd):
    file = write(tmp_path / "a.json", RESULTS)
    assert main(["compare", file, file, "--out", "/dev/stdout"]) == 0
    page, messages = capfd.readouterr()
    assert page.startswith("<!DOCTYPE html>")
    assert page.endswith("</html>\n")
    assert "Cases compared" in messages
