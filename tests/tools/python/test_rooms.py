"""The check of includes that the lint stage runs."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "tools/scripts/rooms.py"


@pytest.mark.parametrize(
    ("includes", "complaint"),
    [
        ({"dispatch/ops/a.c": "abi/base/b.h", "abi/base/b.h": "stdio.h"}, ""),
        ({"abi/base/a.c": "dispatch/ops/b.h", "dispatch/ops/b.h": ""}, "abi/base may not use dispatch/ops"),
        ({"tools/cli/a.c": "../../abi/base/b.h", "abi/base/b.h": ""}, "tools may not use abi/base"),
        ({"kernels/avx2/a.c": "kernels/neon/b.h", "kernels/neon/b.h": ""}, "may not use kernels/neon"),
        ({"abi/base/a.h": "b.h", "abi/base/b.h": "abi/base/a.h"}, "include each other"),
    ],
)
def test_includes(tmp_path, includes, complaint):
    for name, included in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{included}"\n')
    done = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
