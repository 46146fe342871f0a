"""The provider in a process that others have set up too."""

import ctypes
import platform

import numpy as np
import pytest
from graphs import MICROSOFT, Graph, lanewise_session

import lanewise.onnxruntime

UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]


def attention_with_bias():
    g = Graph()
    values = [np.float32(g.rng.normal(size=shape)) for shape in [(2, 5, 16)] * 3 + [48]]
    inputs = [*map(g.feed, values[:3]), g.constant(values[3])]
    return g, g.model(g.node("MultiHeadAttention", inputs, domain=MICROSOFT, num_heads=2))


def test_the_thread_s_rounding_mode_changes_no_bit_and_stays():
    g, model = attention_with_bias()
    wanted, libm = lanewise_session(model).run(None, g.feeds)[0], ctypes.CDLL("libm.so.6")
    assert libm.fesetround(UPWARD) == 0
    try:
        found = lanewise_session(model).run(None, g.feeds)[0]
        assert libm.fegetround() == UPWARD
    finally:
        libm.fesetround(0)
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("release", "cause"), [(b"1.23.2", b"1.24.4 or later is needed"), (b"1.99.0", b"another release")]
)
def test_a_second_runtime_of_another_release_is_refused(release, cause):
    g, model = attention_with_bias()
    session, messages = lanewise_session(model), []
    wanted = session.run(None, g.feeds)[0]

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
    def create_status(_code, message):
        messages.append(message)
        return 1

    def table(*functions):
        return (ctypes.c_void_p * len(functions))(*(ctypes.cast(f, ctypes.c_void_p) for f in functions))

    api, text = table(create_status), ctypes.create_string_buffer(release)
    get_api = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint32)(lambda _version: ctypes.addressof(api))
    get_release = ctypes.CFUNCTYPE(ctypes.c_void_p)(lambda: ctypes.addressof(text))
    provider = ctypes.CDLL(lanewise.onnxruntime.library_path())
    assert provider.CreateEpFactories(None, table(get_api, get_release), None, None, 0, None) == 1
    assert len(messages) == 1 and release in messages[0] and cause in messages[0]
    np.testing.assert_array_equal(session.run(None, g.feeds)[0], wanted)
