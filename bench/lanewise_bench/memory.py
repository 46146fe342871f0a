"""The peak memory of a process that creates one session and runs it. Each contestant has its own."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

RUNS = 3  # ONNX Runtime lays out its tensors anew in the second.


def peak_bytes(contestant: str, model: Path, threads: int) -> int:
    command = [sys.executable, "-m", "lanewise_bench.memory", contestant, str(model), str(threads)]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def contest(contestants: Sequence[str], model: Path, threads: int) -> tuple[list[str], float]:
    """Cells of megabytes and of ratios to the first contestant's, and the last of those ratios."""
    ours, *others = (peak_bytes(name, model, threads) for name in contestants)
    cells = [f"{ours / 1e6:.0f}", *(f"{peak / 1e6:.0f} ({peak / ours:.2f}×)" for peak in others)]
    return cells, others[-1] / ours


def _main(contestant: str, model: Path, threads: int) -> None:
    from .models import create  # It imports this module.

    feeds = dict(np.load(model.with_suffix(".npz")))
    session = create(contestant, model, threads)
    for _ in range(RUNS):
        session.run(None, feeds)
    # getrusage would also count the parent's memory at the time of the fork.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))
    print(int(kibibytes) * 1024)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
