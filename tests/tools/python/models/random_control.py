"""Steps of random models whose course depends on values: branches, loops, and places that are computed."""

from random_moves import changed, is_asymmetric_int16

_NUMBERS = ("int8", "int16", "float32")


def twin(graph, m, x):
    """A tensor of `graph` that is like x of `m`."""
    return graph.fixed(m.shape(x), *m.quant(x), m.dtype(x))


def branch(m, x):
    """One side also keeps its value in a variable, which is read afterwards."""
    if m.dtype(x) not in _NUMBERS or is_asymmetric_int16(m, x):
        return None
    handle, numbers = m.resource(None, x), []
    name = m.operators[-1].builtinOptions.sharedName
    for keeps in m.rng.permutation(2):
        side = m.child()
        a, b = twin(side, m, x), twin(side, m, x)
        y = side.add(m.pick(["MAXIMUM", "MINIMUM", "SUB"]), [a, b], side.like(a))
        if keeps:
            own = side.add("VAR_HANDLE", [], side.fixed([], dtype="RESOURCE"), sharedName=name, container="")
            side.add("ASSIGN_VARIABLE", [own, y], [])
        numbers.append(m.number_of(side, [a, b], [y]))
    inputs = [m.input(m.result(m.pick([[], [1]]), "bool")), x, m.other(x, same_quant=True)]
    y = m.add("IF", inputs, m.like(x), thenSubgraphIndex=numbers[0], elseSubgraphIndex=numbers[1])
    return [y, m.add("READ_VARIABLE", [handle], m.like(x))]


def loop(m, x):
    """As a recurrent layer that is not fused: each turn takes one entry of the first axis."""
    if m.dtype(x) not in ("int8", "float32") or not 2 <= len(m.shape(x)) <= 4 or m.shape(x)[0] > 8:
        return None
    first = m.other(x, m.shape(x)[1:], same_quant=True)
    test, body = m.child(), m.child()
    given, (turn, whole, total) = (
        [each.fixed([], dtype="INT32"), twin(each, m, x), twin(each, m, first)] for each in (test, body)
    )
    goes_on = test.add("LESS", [given[0], test.integers(m.shape(x)[0])], test.fixed([], dtype="BOOL"))
    entry = body.add("GATHER", [whole, turn], body.like(total), axis=0)
    results = [
        body.add("ADD", [turn, body.integers(1)], body.like(turn), "Add"),
        body.add("RESHAPE", [whole], body.like(whole)),
        body.add("SUB", [entry, total], body.like(total), "Sub"),
    ]
    outputs = m.add(
        "WHILE",
        [m.integers(0), x, first],
        [m.fixed([], dtype="INT32"), m.like(x), m.like(first)],
        condSubgraphIndex=m.number_of(test, given, [goes_on]),
        bodySubgraphIndex=m.number_of(body, [turn, whole, total], results),
    )
    return outputs[2]


def _place(m, farthest):
    """On each axis it is 0 or the farthest start, as an input says."""
    flags = m.input(m.result([len(farthest)], "bool"))
    ones = m.add("CAST", [flags], m.result(m.shape(flags), "int32"))
    return m.add("MUL", [ones, m.integers(farthest)], m.like(ones), "Mul")


def _part(m, shape):
    for _ in range(2):
        axis = m.between(0, len(shape) - 1)
        shape = changed(shape, axis, m.between(1, shape[axis]))
    return shape


def moving_slice(m, x):
    if m.dtype(x) not in (*_NUMBERS, "int32") or not 1 <= len(m.shape(x)) <= 5:
        return None
    part = _part(m, m.shape(x))
    place = _place(m, [m.between(0, size - count) for size, count in zip(m.shape(x), part, strict=True)])
    return m.add("SLICE", [x, place, m.integers(part)], m.like(x, part))


def moving_update(m, x):
    """A start that is out of range is held within it."""
    if m.dtype(x) not in (*_NUMBERS, "int32") or not 1 <= len(m.shape(x)) <= 5:
        return None
    place = _place(m, [m.between(-1, size) for size in m.shape(x)])
    update = m.other(x, _part(m, m.shape(x)), same_quant=True)
    return m.add("DYNAMIC_UPDATE_SLICE", [x, update, place], m.like(x))


STEPS = [branch, loop, moving_slice, moving_update]
