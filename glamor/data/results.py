"""The plain values that evaluators return and sinks write."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from tempfile import NamedTemporaryFile
from typing import Any, Self, TypeAlias

from glamor.data.progress import Progress
from glamor.data.trajectory import Array

VIDEO_FPS = 10
CAUSES = {  # why an episode failed, in the order in which they are checked
    "uncontrolled": "A label is outside its control",
    "unseen": "Nothing like the goal was seen",
    "search": "A larger search succeeds",
    "passed": "It passed through the goal",
    "ended": "The episode ended first",
    "short": "It stopped short",
    "unknown": "Cause unknown",
}


@dataclass(frozen=True)
class Video:
    """An evaluator's result that is a video, as the bytes of an MP4 file."""

    mp4: bytes

    @classmethod
    def encode(cls, frames: Iterable[Array], fps: int = VIDEO_FPS) -> Self:
        """Encode RGB frames of one size, with even sides, as H.264 that browsers play."""
        import av

        # Moving the index to the front, so that playback starts at once, needs a real file.
        with NamedTemporaryFile(suffix=".mp4") as file:
            with av.open(file.name, "w", options={"movflags": "+faststart"}) as container:
                # Looking ahead would hold many frames in memory.
                options = {"preset": "veryfast", "tune": "zerolatency", "threads": "1"}
                stream = container.add_stream("libx264", fps, options)
                stream.pix_fmt = "yuv420p"
                for number, frame in enumerate(frames):
                    if number == 0:
                        stream.height, stream.width = frame.shape[:2]
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                container.mux(stream.encode())
            return cls(file.read())


@dataclass(frozen=True)
class Picture:
    """An evaluator's result that is an image, as the bytes of a PNG file."""

    png: bytes


@dataclass(frozen=True)
class Records:
    """An evaluator's result that is a table, such as a row for each episode."""

    rows: list[dict[str, Any]]  # JSON values


@dataclass(frozen=True)
class Review:
    """Episodes for the report: a record each, which points into a sheet of stills and a video."""

    rows: list[dict[str, Any]]
    png: bytes
    clips: Video


@dataclass(frozen=True)
class Weights:
    """An evaluator's result that is a snapshot of a network's weights."""

    arrays: dict[str, Array]
    description: dict[str, Any]  # JSON values: what it takes to rebuild the agent


Result: TypeAlias = float | str | Picture | Video | Records | Review | Weights


def checked_results(results: Any, earlier: Mapping[str, Result]) -> dict[str, Result]:
    """Check an evaluator's results against the row's `earlier` ones, and unwrap scalars."""
    if not isinstance(results, Mapping):
        raise TypeError(f"evaluate returned {type(results).__name__}; it must return a dict")
    plain = {key: x.item() if getattr(x, "ndim", None) == 0 else x for key, x in results.items()}
    for key, value in plain.items():
        if not isinstance(key, str) or key in asdict(Progress()):
            raise TypeError(f"{key!r} cannot name a result; use a string that names no counter")
        if not isinstance(value, int | float | str | Picture | Video | Records | Review | Weights):
            raise TypeError(
                f"result {key!r} is a {type(value).__name__}; "
                "give a number, text, Picture, Video or Records"
            )
        old = earlier.get(key, value)
        if old != value and (old == old or value == value):  # two NaNs agree
            raise ValueError(f"another evaluator gave {key!r} another value; rename the result")
        if isinstance(value, Records):
            json.dumps(value.rows)  # fail here, where training survives it, and not in a sink
    return plain
