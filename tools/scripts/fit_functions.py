#!/usr/bin/env python3
"""Fits the polynomials of docs/reference/functions.md. Prints the coefficients, lowest first. Needs NumPy."""

import math

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
POINTS = 2000


def minimax(basis: Reals, target: Reals) -> Reals:
    """Lawson's algorithm: least squares, again and again, with more weight where the error is large."""
    norms = np.linalg.norm(basis, axis=0)
    weights = np.ones(len(target))
    for _ in range(1000):
        roots = np.sqrt(weights)
        solution = np.linalg.lstsq(basis / norms * roots[:, None], target * roots, rcond=None)[0] / norms
        weights *= np.abs(basis @ solution - target)
        weights /= weights.sum()
    return np.asarray(solution, dtype=np.float64)


def fit(name: str, x: Reals, y: Reals, weight: Reals, powers: range) -> None:
    """Rounds one coefficient at a time to a float, so that the later ones make up for it."""
    found = []
    for first in range(len(powers)):
        basis = np.stack([x**power * weight for power in powers[first:]], axis=1)
        found.append(float(np.float32(minimax(basis, y * weight)[0])))
        y = y - found[-1] * x ** powers[first]
    digits = [f"{float.hex(value).replace('0000000p', 'p')}F" for value in found]
    print(f"{name}: {', '.join(digits)}; error {np.abs(y * weight).max():.2g}")


def main() -> None:
    half = math.log(2) / 2
    r = np.linspace(-half, half, POINTS)
    fit("exp", r, np.expm1(r), np.exp(-r), range(1, 6))

    r = np.linspace(half / POINTS, half, POINTS)
    fit("coth", r, r / np.tanh(r / 2) - 2, np.ones(POINTS), range(2, 5, 2))

    # erf(x) is tanh(z / 2), and (1 + erf(x)) / 2 is sigmoid(z).
    x = np.linspace(4 / POINTS, 4, POINTS)
    inside, outside = np.vectorize(math.erf)(x), np.vectorize(math.erfc)(x)
    z = np.log1p(inside) - np.log(outside)
    slope = outside * (1 + inside) / 2
    fit("erf", x, z / 2, 2 * slope / inside, range(1, 14, 2))
    fit("gelu", x * math.sqrt(2), z, slope / 2, range(1, 14, 2))


if __name__ == "__main__":
    main()
