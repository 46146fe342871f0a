"""The GIL, set_threads, and calls from several threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import gemm_program, integers, product, python

A, B = integers((300, 256), np.uint8), integers((256, 200), np.int8)


def test_calls_release_the_gil():
    """Nothing else in the loop hands the GIL over before the switch interval ends."""
    out, gate, seen = np.empty((300, 200), np.int32), threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: seen.append(gate.acquire()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    gate.release()
    calls = 0
    while not seen and calls < 20000:
        lanewise.gemm(A, B, out=out)
        calls += 1
    sys.setswitchinterval(interval)
    other.join()
    assert calls < 20000


@pytest.mark.parametrize("count", [1, 2, 5])
def test_concurrent_calls_with_any_threads(count):
    wanted, program = product(A, B), gemm_program(B)

    def call(rows):
        assert_array_equal(lanewise.gemm(A[:rows], B), wanted[:rows])
        assert_array_equal(program.run(A[-rows:])[0], wanted[-rows:])

    lanewise.set_threads(count)
    try:
        assert lanewise.get_threads() == count
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(call, [300, 300, 300, 1, 250, 2, 299, 77, 300] * 10))
    finally:
        lanewise.set_threads(1)


def test_workers_start_on_demand_and_again_after_a_fork():
    done = python("""
import os
from test_threads import *

def new_threads():
    before = len(os.listdir("/proc/self/task"))
    assert_array_equal(lanewise.gemm(A, B), product(A, B))
    return len(os.listdir("/proc/self/task")) - before

assert new_threads() == 0
lanewise.set_threads(3)
assert (new_threads(), new_threads()) == (2, 0)
if os.fork() == 0:
    os._exit(new_threads())
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2
""")
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("count", [0, 1025, 1.5, None])
def test_bad_counts_change_nothing(count):
    with pytest.raises(ValueError, match="must be from 1 to 1024"):
        lanewise.set_threads(count)
    assert lanewise.get_threads() == 1
