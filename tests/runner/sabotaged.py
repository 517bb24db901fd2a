"""Runs `glamor` commands in which call number N of a function sends a signal.

Each command is a fork of this process, so torch is imported once for all of them. A line of
standard input asks for one, as JSON; its process id and then its exit code are printed.
"""

import gc
import importlib
import itertools
import json
import os
import signal
import sys
from functools import reduce

import glamor.runner.build  # noqa: F401
from glamor.cli.main import main

TIME_LIMIT_SECONDS = 120


def sabotage(target, fatal_call, name):
    module, dotted = target.split(":")
    *owners, attribute = dotted.split(".")
    owner = reduce(getattr, owners, importlib.import_module(module))
    original, calls = getattr(owner, attribute), itertools.count(1)

    def sabotaged(*args, **kwargs):
        if next(calls) == fatal_call:
            # SIGKILL goes to the parent alone: its children must notice by themselves.
            (os.kill if name == "SIGKILL" else os.killpg)(os.getpid(), signal.Signals[name])
        return original(*args, **kwargs)

    setattr(owner, attribute, sabotaged)


def run(fault, args, environment, stderr):
    os.setsid()
    signal.alarm(TIME_LIMIT_SECONDS)
    for number, path in enumerate([os.devnull, os.devnull, stderr]):
        opened = os.open(path, os.O_WRONLY if number else os.O_RDONLY)
        os.dup2(opened, number)
        os.close(opened)
    os.environ.clear()
    os.environ.update(environment)
    sabotage(*fault)
    return main(args)


gc.freeze()  # a fork then exits without walking through torch
for line in sys.stdin:
    if not (pid := os.fork()):
        raise SystemExit(run(**json.loads(line)))
    print(pid, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
