"""The package's names and signatures against interface.txt, which has those that the released manual shows.

To print the facts as they stand, run this file.
"""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import lanewise
from common import python

PACKAGE = Path(lanewise.__file__).parent


def arguments(name, function):
    """A fact for each, so that a new optional argument breaks none. A new required one changes the count."""
    given = inspect.signature(function).parameters.values()
    for index, each in enumerate(given):
        place = "by name" if each.kind == each.KEYWORD_ONLY else f"at {index}"
        default = "" if each.default is each.empty else f", by default {each.default!r}"
        yield f"argument {name}.{each.name}: {place}{default}"
    yield f"required {name} = {sum(each.default is each.empty for each in given)}"


def facts(name, value):
    yield f"name {name}"
    if inspect.isclass(value) and issubclass(value, (Exception, tuple)):
        yield f"base {name}: {value.__base__.__name__}"
    elif callable(value):
        yield from arguments(name, value)
    members = vars(value) if inspect.isclass(value) else {}
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member in sorted({*members, *fields}):
        if not member.startswith("_"):
            yield from facts(f"{name}.{member}", members.get(member))


def interface():
    names = {file.stem for file in PACKAGE.glob("[a-z]*.py")}
    names |= {file.parent.name for file in PACKAGE.glob("[a-z]*/__init__.py")}
    names.remove("torch")  # It cannot be imported, since this environment has no PyTorch.
    modules = ["lanewise", *sorted(f"lanewise.{name}" for name in names)]
    for module in modules:
        loaded = getattr(lanewise, module.partition(".")[2]) if "." in module else lanewise
        for name in sorted(loaded.__all__):
            yield from facts(f"{module}.{name}", getattr(loaded, name))


def check(lines):
    here = Path(__file__).parent
    command = [sys.executable, here.parents[2] / "abi/interface/baseline.py", "check", here / "interface.txt"]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=False)


def test_what_was_released_holds_or_has_an_upgrade_step():
    done = check(interface())
    assert done.returncode == 0, done.stderr


def test_a_changed_default_is_noticed():
    done = check(fact.replace("at 1, by default -1", "at 1, by default 0") for fact in interface())
    assert done.returncode == 1
    assert "lanewise.softmax.axis" in done.stderr


def test_a_new_required_argument_is_noticed():
    done = check(fact.replace("lanewise.set_threads = 1", "lanewise.set_threads = 2") for fact in interface())
    assert done.returncode == 1
    assert "required lanewise.set_threads" in done.stderr


def test_importing_shows_only_public_names_and_loads_no_optional_package():
    done = python("""
import sys, lanewise
assert [name for name in dir(lanewise) if name[0] != "_"] == sorted(lanewise.__all__)
assert not {"onnxruntime", "tflite", "tvm_ffi", "torch", "ml_dtypes"} & set(sys.modules)
assert callable(lanewise.onnxruntime.session) and "onnxruntime" in sys.modules
""")
    assert done.returncode == 0, done.stderr.decode()


if __name__ == "__main__":
    print("\n".join(interface()))
