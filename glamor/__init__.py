"""Learn to reach pictured goals by planning with an inverse dynamics model."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glamor.runs.snapshots import load

__all__ = ["load"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` and the workers do not wait for torch.
    if name == "load":
        return importlib.import_module("glamor.runs.snapshots").load
    raise AttributeError(f"module 'glamor' has no attribute {name!r}")
