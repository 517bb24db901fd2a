"""Learn to reach pictured goals by planning with an inverse dynamics model.

__init__.pyi lists the public names. Each is imported on first use, so that `--help` and the
environment workers do not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
