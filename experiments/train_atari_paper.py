"""The same as `glamor train atari-paper`."""

from glamor.experiments.train import main

if __name__ == "__main__":
    raise SystemExit(main("atari-paper"))
