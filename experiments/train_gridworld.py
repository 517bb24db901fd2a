"""The same as `glamor train gridworld`."""

from glamor.cli.train import main

if __name__ == "__main__":
    raise SystemExit(main("gridworld"))
