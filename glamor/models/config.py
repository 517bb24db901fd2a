"""The models' settings."""

from dataclasses import dataclass
from typing import Any, Literal

from glamor.plugins import check_choice
from glamor.settings import Settings, setting

MAX_WIDTH = 8192
ENCODERS = ("mlp", "conv", "impala", "patches", "keypoints", "auto", "none")


@dataclass(frozen=True)
class ModelConfig(Settings):
    """The architecture of the model: its encoders, their mixer and its two heads."""

    encoder: str = setting(
        "mlp",
        "The encoder of states and goals: mlp, conv, impala, patches, keypoints, none, "
        "auto (keypoints for images, else mlp), or your own as module:Name.",
    )
    channels: tuple[int, ...] = setting(
        (32, 48, 64), "Channels of each stage of an image encoder.", min_length=1, max_length=8
    )
    features: int = setting(128, "Width of an encoder's output.", ge=1, le=MAX_WIDTH)
    share_encoder: bool = setting(False, "Read the goal with the state's encoder.")
    mixer_hidden: int = setting(
        256, "Hidden width of the MLP that mixes state and goal.", ge=1, le=MAX_WIDTH
    )
    context: int = setting(
        128, "Width of the context, which mixes state and goal.", ge=1, le=MAX_WIDTH
    )
    step_context: int = setting(
        32, "Width to which the context is projected as the LSTMs' input.", ge=1, le=MAX_WIDTH
    )
    inverse_units: int = setting(128, "LSTM units of the inverse model.", ge=1, le=MAX_WIDTH)
    prior_units: int = setting(64, "Hidden units of the action prior.", ge=1, le=MAX_WIDTH)
    relative: bool | Literal["auto", "vector"] = setting(
        False,
        "Read the goal as its features' difference from the state's. auto: for images only; "
        "vector: as auto, and a vector by the difference of its own numbers.",
    )
    deadline: bool = setting(False, "Tell the model how many steps are left.")
    encoder_options: dict[str, Any] = setting({}, "Keyword arguments of your own encoder.")
    chunk: int = setting(
        0, "The most actions in a continuous plan; 0 for the horizon.", ge=0, le=10_000
    )
    components: int = setting(4, "Gaussians in the mixture over continuous plans.", ge=1, le=256)
    min_deviation: float = setting(
        0.15, "Least standard deviation of a continuous action, as a share of half its range.", gt=0
    )

    def __post_init__(self) -> None:
        check_choice("encoder", self.encoder, ENCODERS)
        if not all(1 <= count <= MAX_WIDTH for count in self.channels):
            raise ValueError(f"channels must each be from 1 to {MAX_WIDTH}, not {self.channels}")


@dataclass(frozen=True)
class OutcomeConfig(Settings):
    """The settings of the outcome model, which predicts the labels and rewards of a plan."""

    learn: bool = setting(False, "Train the outcome model, from labels and rewards.")
    lookahead: int = setting(
        50, "The longest plan that the outcome model is trained on, in steps.", ge=1, le=1000
    )
    components: int = setting(
        12, "Gaussians in the outcome model's mixture over the labels.", ge=1, le=256
    )
    units: int = setting(128, "LSTM units of the outcome model.", ge=1, le=MAX_WIDTH)
    batch_size: int = setting(128, "Plans in one update of the outcome model.", ge=1, le=65_536)
    learning_rate: float = setting(
        3e-3, "The outcome model's learning rate; optimiser.rate_share scales it.", gt=0
    )
