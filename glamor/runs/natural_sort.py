"""Sorting names as a person counts: 2.png before 10.png."""

import re


def natural_key(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
