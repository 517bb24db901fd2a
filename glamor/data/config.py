"""The buffer's settings."""

from dataclasses import dataclass

from glamor.errors import BadInput
from glamor.settings import Settings, setting


@dataclass(frozen=True)
class SegmentLengths(Settings):
    """Steps from a segment's start to its goal: a mixture of zero, geometric and uniform."""

    zero_share: float = setting(
        0.05, "Share of segments with no action; they teach the agent to stop.", ge=0, lt=1
    )
    geometric_share: float = setting(
        0.0,
        "Share of the other segments with a geometric length; the rest are uniform.",
        ge=0,
        le=1,
    )
    geometric_mean: float = setting(4.0, "Mean of the geometric lengths.", ge=1)
    longest: int = setting(0, "The most steps in a segment; 0 for the horizon.", ge=0)
    changed_share: float = setting(
        0.0,
        "Share of each batch from segments whose goal differs from their start, for tasks in "
        "which most play moves nothing.",
        ge=0,
        lt=1,
    )


@dataclass(frozen=True)
class BufferConfig(Settings):
    """The replay buffer's size, and the lengths of the segments that are sampled from it."""

    capacity: int = setting(
        300_000, "Frames that the buffer keeps; an episode of T steps has T + 1.", ge=2
    )
    lengths: SegmentLengths = setting(SegmentLengths(), "Lengths of training segments.")
    max_gigabytes: float = setting(
        0.0, "Keep fewer frames if their raw size would pass this; 0 for no limit.", ge=0
    )
    goal_noise: float = setting(
        0.0,
        "Gaussian noise on training goals that are vectors, in standard deviations of each number. "
        "It sets how near counts as having arrived.",
        ge=0,
    )

    def frames(self, frame_bytes: int) -> int:
        """The number of frames that are kept."""
        return min(self.capacity, int((self.max_gigabytes or 1e9) * 1e9 / frame_bytes))

    def frames_for(self, horizon: int, frame_bytes: int) -> int:
        """The number of frames that are kept, which must be enough for an episode."""
        if (frames := self.frames(frame_bytes)) <= horizon:
            limit = "capacity" if frames == self.capacity else "max_gigabytes"
            raise BadInput(
                f"a buffer of {frames} frames cannot hold one episode; "
                f"raise buffer.{limit} to hold at least {horizon + 1}"
            )
        return frames
