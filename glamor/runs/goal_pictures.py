"""Goals as picture files.

An exported PNG also carries what its pixels cannot: the labels, the reset seed, and the frame if
an 8-bit picture cannot hold it. A checksum of the pixels voids these notes when the file is edited.
"""

import base64
import json
import warnings
import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from glamor.data.matching import goal_frames
from glamor.data.pictures import (
    frame_from,
    is_exact_picture,
    is_picture,
    opaque,
    picture_of,
    png_of,
)
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal
from glamor.errors import BadInput, describe
from glamor.runs.files import natural_key, write_atomically

MAX_PIXELS = 64_000_000
_NOTES = "glamor goal"


def write_goal_picture(path: Path, goal: Goal, spaces: Spaces, env: str) -> None:
    if goal.picture is None or is_picture(spaces):
        picture = picture_of(goal.frame, spaces)
    else:
        picture = Image.fromarray(goal.picture)
    notes = {"env": env, "labels": goal.labels, "reset_seed": goal.reset_seed}
    notes |= {} if goal.task is None else {"task": goal.task}
    if not is_exact_picture(spaces):
        notes["frame"] = base64.b64encode(goal.frame.astype(spaces.frame_dtype).tobytes()).decode()
        notes["spaces"] = asdict(spaces)
    info = PngImagePlugin.PngInfo()
    info.add_text(_NOTES, json.dumps({**notes, "crc32": _checksum(picture)}, default=float))
    write_atomically(path, png_of(picture, info))


def read_goal_picture(path: Path, spaces: Spaces, env: str) -> Goal:
    picture, text = _open(path)
    notes = json.loads(text) if f'"crc32": {_checksum(picture)}}}' in text else {}
    if notes.get("env", env) != env:
        raise BadInput(f"{path} is a goal of {notes['env']!r}; give one of {env!r}")
    labels, reset_seed = notes.get("labels", {}), notes.get("reset_seed")
    if len(stored := base64.b64decode(notes.get("frame", ""))) == spaces.array_bytes:
        frame = np.frombuffer(stored, spaces.frame_dtype).reshape(spaces.frame_shape).copy()
        [frame] = goal_frames(frame[None], notes.get("spaces"), spaces, path)
        return Goal(frame, labels, np.asarray(picture), reset_seed, notes.get("task"))
    try:
        return Goal(frame_from(picture, spaces), labels, None, reset_seed, notes.get("task"))
    except BadInput as error:
        raise BadInput(f"{path} {error}") from None


def picture_files(directory: Path) -> list[Path]:
    """A folder's pictures, sorted so that 2.png comes before 10.png."""
    suffixes = {s for s, format in Image.registered_extensions().items() if format in Image.OPEN}
    paths = [
        path
        for path in directory.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file()
    ]
    if not paths:
        raise BadInput(f"there is no picture in {directory}")
    return sorted(paths, key=lambda path: (natural_key(path.name), path.name))


def _open(path: Path) -> tuple[Image.Image, str]:
    """The picture as a viewer shows it, and its notes."""
    too_large = BadInput(f"{path} has more than {MAX_PIXELS:,} pixels; shrink it")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as file,
        ):
            if file.width * file.height > MAX_PIXELS:
                raise too_large
            return opaque(ImageOps.exif_transpose(file)), str(file.info.get(_NOTES, ""))
    except Image.DecompressionBombError:
        raise too_large from None
    except (FileNotFoundError, IsADirectoryError):
        raise BadInput(f"there is no picture {path}") from None
    except (OSError, SyntaxError) as error:
        cause = describe(error)
        raise BadInput(f"{path} is not a picture that Pillow can read ({cause})") from None


def _checksum(picture: Image.Image) -> int:
    return zlib.crc32(picture.convert("RGB").tobytes())
