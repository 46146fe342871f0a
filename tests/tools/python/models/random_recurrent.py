"""Steps of random models that keep state in a layer."""

import math

TANH = 4


def lstm(m, x):
    shape, dtype = m.shape(x), m.dtype(x)
    if (
        len(shape) != 3
        or 0 in shape
        or dtype not in ("int8", "int16")
        or (dtype == "int16" and m.quant(x)[1])
    ):
        return None
    time_major, units = m.rng.random() < 0.5, m.pick([1, 3, 8, 20, 37])
    batch = shape[1 if time_major else 0]

    def weights(depth):
        return m.constant(
            m.rng.integers(-127, 128, (units, depth)), m.rng.uniform(0.003, 0.03) / math.sqrt(depth)
        )

    def bias():
        most = 5000 if dtype == "int8" else 1000000
        return m.constant(m.rng.integers(-most, most, units), 1e-5, "INT32" if dtype == "int8" else "INT64")

    scale = m.rng.uniform(0.004, 0.009)
    quant = (scale, m.between(-20, 20)) if dtype == "int8" else (scale / 256, 0)
    cell_scale = 2.0 ** m.between(-15, -9) * m.pick([1, 1, 1, 0.8, 1.3])
    inputs = [x, *(weights(depth) for depth in [shape[2]] * 4 + [units] * 4), -1, -1, -1]
    inputs += [*(bias() for _ in range(4)), -1, -1, m.variable([batch, units], *quant, dtype)]
    inputs += [m.variable([batch, units], cell_scale, 0, "INT16"), -1, -1, -1, -1]
    options = {"fusedActivationFunction": TANH, "cellClip": m.pick([0, 10.0, 0.7]), "timeMajor": time_major}
    return m.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, m.fixed([*shape[:2], units], *quant, dtype), **options
    )


def svdf(m, x):
    if len(m.shape(x)) != 2 or 0 in m.shape(x) or m.dtype(x) != "int8":
        return None
    (batch, depth), dtype = m.shape(x), m.pick(["INT8", "INT16"])
    units, rank, memory = m.pick([1, 5, 16, 70]), m.pick([1, 1, 2, 3]), m.pick([1, 2, 3, 8, 11])
    # With all 16 bits in use, the sums over time wrap.
    most = 128 if dtype == "INT8" else m.pick([512, 32768])
    state_scale, time_scale = m.rng.uniform(0.5, 8) / most, m.rng.uniform(0.5, 2) / most
    zero_point = m.between(-40, 40) if dtype == "INT8" or m.rng.random() < 0.2 else 0
    inputs = [
        x,
        m.constant(m.rng.integers(-127, 128, (units * rank, depth)), 0.01 / math.sqrt(depth)),
        m.constant(m.rng.integers(-most, most, (units * rank, memory)), time_scale, dtype),
        m.constant(m.rng.integers(-most * 20, most * 20, units), state_scale * time_scale, "INT32"),
        m.variable([batch, units * rank * memory], state_scale, zero_point, dtype),
    ]
    return m.add(
        "SVDF", inputs, m.result([batch, units], "int8"), rank=rank, fusedActivationFunction=m.between(0, 1)
    )


STEPS = [lstm, svdf]
