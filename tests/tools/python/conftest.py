"""LANEWISE_LIBRARY names the library under test. Run by hand, the tests take the one in build/."""

import os
from pathlib import Path

os.environ.setdefault("LANEWISE_LIBRARY", str(Path(__file__).parents[3] / "build" / "liblanewise.so"))
