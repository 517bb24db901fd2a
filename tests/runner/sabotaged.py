"""`glamor`, except that call number N of a function sends a signal to this process's group.

python sabotaged.py MODULE:FUNCTION N SIGNAL ARGS...
"""

import importlib
import itertools
import os
import signal
import sys
from functools import reduce

from glamor.cli.main import main

target, fatal_call, name, *args = sys.argv[1:]
module, dotted = target.split(":")
*owners, attribute = dotted.split(".")
owner = reduce(getattr, owners, importlib.import_module(module))
original, calls = getattr(owner, attribute), itertools.count(1)


def sabotaged(*args, **kwargs):
    if next(calls) == int(fatal_call):
        # SIGKILL goes to the parent alone: its children must notice by themselves.
        (os.kill if name == "SIGKILL" else os.killpg)(os.getpid(), signal.Signals[name])
    return original(*args, **kwargs)


setattr(owner, attribute, sabotaged)
raise SystemExit(main(args))
