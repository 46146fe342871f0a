"""The index lists exactly what the headers, the Python package, the command and tools/ offer."""

import ast
import inspect
import re
import subprocess
from pathlib import Path

from pages import ROOT

import lanewise

PACKAGE = ROOT / "tools/python/lanewise"


def rows(title: str) -> list[list[str]]:
    """The cells of the rows in one section of the index."""
    page = (ROOT / "docs/reference/index.md").read_text()
    section = page.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]


def in_code_type(cell: str) -> list[str]:
    return re.findall(r"`(.*?)`", cell)


def listed(title: str) -> list[str]:
    return sorted(name for row in rows(title) for name in in_code_type(row[0]))


def exported(file: Path) -> list[str]:
    """A module's __all__. The module is not imported, since it may need a package that is optional."""
    statements = (node for node in ast.parse(file.read_text()).body if isinstance(node, ast.Assign))
    [names] = (node.value for node in statements if ast.unparse(node.targets[0]) == "__all__")
    return ast.literal_eval(names)


def test_c_functions_and_their_headers():
    declared = [
        (name, header.name)
        for header in ROOT.glob("abi/include/lanewise/*.h")
        for name in re.findall(r"^(?:LW_API|static inline) [^;(]*?(\w+)\(", header.read_text(), re.M)
    ]
    shown = [(name, row[-1].strip("`")) for row in rows("C") for name in in_code_type(row[0])]
    assert sorted(shown) == sorted(declared)


def test_python_names():
    names = list(lanewise.__all__)
    for owner in lanewise.__all__:
        if inspect.isclass(value := getattr(lanewise, owner)):
            methods = inspect.getmembers(value, inspect.isfunction)
            names += [f"{owner}.{name}" for name, _ in methods if not name.startswith("_")]
    modules = {file.stem: file for file in PACKAGE.glob("[a-z]*.py")}
    modules |= {file.parent.name: file for file in PACKAGE.glob("[a-z]*/__init__.py")}
    names += [f"{module}.{name}" for module, file in modules.items() for name in exported(file)]
    assert listed("Python") == sorted(names)


def test_commands():
    usage = subprocess.run(["lanewise", "--help"], capture_output=True, text=True, check=True).stdout
    commands = [f"lanewise {name}" for name in re.findall(r"^  (\w+) ", usage, re.M)]
    commands += [f"python -m lanewise.{file.parent.name}" for file in PACKAGE.glob("*/__main__.py")]
    assert listed("Command line") == sorted(commands)


def test_scripts():
    assert listed("Scripts") == sorted(f"tools/{script.name}" for script in ROOT.glob("tools/*.sh"))
