"""The public names and signatures, which are kept forever. interface.txt may only grow.

To print the list as it stands, run this file.
"""

import dataclasses
import inspect
from pathlib import Path

import lanewise
from common import python

PACKAGE = Path(lanewise.__file__).parent


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def lines(name, value):
    if not callable(value):
        return [name]
    if not inspect.isclass(value) or not issubclass(value, (Exception, tuple)):
        found = [name + signature(value)]
    else:
        found = [f"{name}: {value.__base__.__name__}"]
    members = vars(value) if inspect.isclass(value) else {}
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member in sorted({*members, *fields}):
        if not member.startswith("_"):
            found += lines(f"{name}.{member}", members.get(member))
    return found


def interface():
    modules = ["lanewise", *sorted(f"lanewise.{file.stem}" for file in PACKAGE.glob("[a-z]*.py"))]
    found = []
    for module in modules:
        loaded = getattr(lanewise, module.partition(".")[2]) if "." in module else lanewise
        for name in sorted(loaded.__all__):
            found += lines(f"{module}.{name}", getattr(loaded, name))
    return found


def test_names_and_signatures_are_as_released():
    assert interface() == Path(__file__).with_name("interface.txt").read_text().splitlines()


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
