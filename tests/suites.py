"""Marks for tests of a suite that cannot be installed on every supported Python."""

import sys
from importlib.util import find_spec

import pytest

# Where it can be installed, a missing package fails the tests instead.
needs_dm_control = pytest.mark.skipif(
    sys.version_info >= (3, 13) and not find_spec("dm_control"),
    reason="dm_control does not install on Python 3.13 or newer",
)
