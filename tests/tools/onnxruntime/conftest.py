import os
import sys

import pytest


@pytest.fixture(autouse=True)
def children_find_the_same_modules(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
