"""The installed package, as the tests of the wheel and of a bare build see it."""

import subprocess
import sys
from pathlib import Path

import lanewise

PACKAGE = Path(lanewise.__file__).parent
assert PACKAGE.is_relative_to(sys.prefix), "these tests are for an installed package"


def command(*words, **options):
    """Found on PATH."""
    return subprocess.run(
        ["lanewise", *map(str, words)], capture_output=True, text=True, check=False, **options
    )
