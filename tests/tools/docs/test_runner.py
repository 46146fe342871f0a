"""Each way in which a page can be wrong must fail."""

from pathlib import Path

import pytest
from run import run_page

WRONG = {
    "```\nx\n```": "nothing runs",
    "```bash\ntrue\n```": "nothing runs",
    "```sh skip\ntrue\n```": "no option skip",
    "```sh\ntrue": "unclosed",
    "Type:\n\n    lanewise info": "outside a fence",
    "```text\nlanewise info\n```": "looks like an example",
    "```sh\nfalse\ntrue\n```": "status 1",
    "```sh\necho 12\n```\n```output\n1\n```": "should print",
    "```python\nprint(1 + 1)  # 3\n```": "should print",
    "```python\nx = 1\n```\n<!-- after assert x == 2 -->": "AssertionError",
    "```python like=native\npass\n```": "only shell",
    "```python in=native\npass\n```": "does not call",
    "```sh like=nowhere\ntrue\n```": "no stage",
    "```sh like=all\ntools/test.sh nowhere\n```": "no stage",
    "```c\nlw_execute(NULL, NULL, 0, &error);\n```": "status 1",
    '```c\nputs("a"); /* b */\n```': "should print",
    "```cmake\nproject(a NONE)\nfind_package(nowhere REQUIRED)\n```": "status 1",
    "[a](nowhere.md)": "leads nowhere",
    "# A\n[a](#b)": "leads nowhere",
    "`tools/nowhere.sh`": "there is no",
    "`lw_nowhere`": "have no",
}


def faults(text: str, folder: Path) -> list[str]:
    (folder / "page.md").write_text(text + "\n")
    return run_page(folder / "page.md", "docs")[1]


@pytest.fixture(autouse=True)
def _keep_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("text", WRONG)
def test_a_wrong_page_fails(text, tmp_path):
    [fault] = faults(text, tmp_path)
    assert WRONG[text] in fault


def test_a_right_page_passes(tmp_path):
    text = "# A b\n[a](#a-b)\n<!-- before x = 2 -->\n```python\nprint(x, 5, 6)  # 2 ... 6\n```\n"
    text += "```text\nx = y\n```"
    assert faults(text, tmp_path) == []
