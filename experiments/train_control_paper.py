"""The same as `glamor train control-paper`."""

from glamor.cli.train import main

if __name__ == "__main__":
    raise SystemExit(main("control-paper"))
