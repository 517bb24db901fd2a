"""Messages for the person who is watching a run."""

import sys

from tqdm import tqdm


def say(message: str) -> None:
    """Print a line above the progress bar, on standard error. Standard output is for results."""
    tqdm.write(message, sys.stderr)
