"""What random models do not reach in IF and WHILE."""

import numpy as np
import pytest
from tflite_graph import Graph
from tflite_judge import check

import lanewise
from lanewise.tflite import import_model


def adding(g, step):
    """The number of a subgraph that adds a constant to an int32."""
    side = g.child()
    x = side.fixed([1], dtype="INT32")
    return g.number_of(side, [x], [side.add("ADD", [x, side.integers([step])], side.like(x), "Add")])


def counting(g, start, limit):
    test = g.child()
    x = test.fixed([1], dtype="INT32")
    goes_on = test.add("LESS", [x, test.integers([limit])], test.fixed([1], dtype="BOOL"))
    numbers = {"condSubgraphIndex": g.number_of(test, [x], [goes_on]), "bodySubgraphIndex": adding(g, 3)}
    return g.add("WHILE", [start], g.fixed([1], dtype="INT32"), **numbers)


def choosing(g, condition, x, then, otherwise):
    return g.add("IF", [condition, x], g.like(x), thenSubgraphIndex=then, elseSubgraphIndex=otherwise)


@pytest.mark.parametrize(("start", "end"), [(0, 12), (10, 10)])
def test_a_counter_can_be_an_output(start, end):
    g = Graph()
    assert lanewise.Program(import_model(g.file([], [counting(g, g.integers([start]), 10)]))).run()[0] == [
        end
    ]


def test_a_branch_within_a_branch():
    g = Graph()
    outer = g.child()
    flag, x = outer.fixed([1], dtype="BOOL"), outer.fixed([1], dtype="INT32")
    inner = g.number_of(outer, [flag, x], [choosing(outer, flag, x, adding(g, 1), adding(g, 20))])
    other = g.child()
    flag, x = other.fixed([1], dtype="BOOL"), other.fixed([1], dtype="INT32")
    fixed = choosing(other, other.constant([False], dtype="BOOL"), x, adding(g, 300), adding(g, 4000))
    inputs = [g.fixed([1], dtype=dtype) for dtype in ("BOOL", "BOOL", "INT32")]
    numbers = {"thenSubgraphIndex": inner, "elseSubgraphIndex": g.number_of(other, [flag, x], [fixed])}
    y = g.add("IF", inputs, g.like(inputs[2]), **numbers)
    runs = [[np.bool([a]), np.bool([b]), np.int32([0])] for a, b in ((1, 1), (1, 0), (0, 1))]
    program = check(g.file(inputs, [y]), runs)
    assert [program.run(a.view("u1"), b.view("u1"), x)[0][0] for a, b, x in runs] == [1, 20, 4000]


def test_a_loop_that_depends_on_an_input_is_listed():
    g = Graph()
    x = g.fixed([1], dtype="INT32")
    with pytest.raises(lanewise.Error, match="1 x WHILE whose number of turns is known only when it runs"):
        import_model(g.file([x], [counting(g, x, 10)]))


def test_a_loop_past_the_limit_is_refused():
    g = Graph()
    with pytest.raises(lanewise.Error, match="pass the limit of 20000 operators"):
        import_model(g.file([], [counting(g, g.integers([0]), 2**30)]))


@pytest.mark.parametrize(
    ("number", "message"), [(1, "past the limit of 8 levels"), (2, "calls subgraph 2, of 2")]
)
def test_a_subgraph_that_calls_itself_or_none_is_refused(number, message):
    g = Graph()
    for graph, called in (g.child(), number), (g, 1):
        ends = [graph.fixed([1], dtype="BOOL"), graph.fixed([1], dtype="INT32")]
        y = choosing(graph, *ends, called, called)
        if graph is not g:
            g.number_of(graph, ends[1:], [y])
    with pytest.raises(lanewise.Error, match=message):
        import_model(g.file(ends, [y]))
