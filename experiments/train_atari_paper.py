"""The same as `glamor train atari-paper`."""

from glamor.cli.train import main

if __name__ == "__main__":
    raise SystemExit(main("atari-paper"))
