"""The models in LANEWISE_TEST_DATA. As a command, it writes their programs, and random ones, to a folder."""

import os
import sys
from pathlib import Path

from tflite_random import all_steps, random_model

from lanewise.tflite import import_model

FOLDER = Path(os.environ["LANEWISE_TEST_DATA"])
MODELS = sorted(str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.glob("**/*.tflite"))
assert MODELS, f"{FOLDER} holds no models"


def read(name):
    return (FOLDER / f"{name}.tflite").read_bytes()


if __name__ == "__main__":
    models = {Path(name).name: read(name) for name in MODELS}
    models |= {f"random{seed}": random_model(seed, all_steps(), 10) for seed in range(60)}
    for name, model in models.items():
        Path(sys.argv[1], f"{name}.lwp").write_bytes(import_model(model))
