"""What runs the calls."""

from . import _core


def tier() -> str:
    """The best tier of kernels that this CPU and LANEWISE_ISA allow, such as "avx2"."""
    return _core.tier()


def set_threads(count: int) -> None:
    """The most threads that a call uses, in the whole process; 1 at first. It never changes a result."""
    _core.set_threads(count)


def get_threads() -> int:
    """What `set_threads` set."""
    return _core.get_threads()
