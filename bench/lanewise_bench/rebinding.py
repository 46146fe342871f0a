"""What a new sequence length costs the provider. A model's inputs are [batch, tokens], and are in the .npz
file of the same name."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import numpy as np

from .models import check_files, create
from .timing import seconds

KEPT_BINDINGS = 8  # After so many other lengths, each run twice, the provider has forgotten one.


def measure(contestant: str, model: Path, tokens: int, rounds: int) -> tuple[float, float]:
    """The medians of a run at a length that the provider keeps, and of what a forgotten length adds to it."""
    session, feeds = create(contestant, model, 1), dict(np.load(model.with_suffix(".npz")))
    runs = [
        partial(session.run, None, {name: np.resize(ids, (1, length)) for name, ids in feeds.items()})
        for length in range(tokens, tokens + KEPT_BINDINGS + 1)
    ]
    known, added = [], []
    for _ in range(rounds):
        for other in reversed(runs[1:]):
            other()
            other()
        new = seconds(runs[0])
        runs[0]()  # The provider keeps a length that comes twice.
        known.append(seconds(runs[0]))
        added.append(new - known[-1])
    return statistics.median(known), statistics.median(added)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh rebinding", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tokens", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    check_files([options.model])
    print(f"| {options.tokens} tokens, one thread | A run, in µs | A new length adds | Share |")
    print("|---|--:|--:|--:|")
    for contestant in "lanewise", "default":
        known, added = measure(contestant, options.model, max(options.tokens, 1), max(options.rounds, 1))
        print(f"| {contestant} | {known * 1e6:.0f} | {added * 1e6:.0f} | {added / known:.1%} |")


if __name__ == "__main__":
    main()
