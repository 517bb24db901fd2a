"""The base of every algorithm's model: encoders for a state and a goal, and a mixer of the two."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeAlias

import torch
from torch import Tensor, nn

from glamor.data.preprocessing import SMALL_IMAGE_SIDE
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput, describe
from glamor.models.arrays import as_tensors, copied_arrays
from glamor.models.batch import Batch, Features
from glamor.models.config import MAX_WIDTH, ModelConfig
from glamor.models.encoders import make_encoder
from glamor.models.memory import Memory
from glamor.models.mixers import Deadline, VectorGoal, make_mixer
from glamor.models.normaliser import Normaliser
from glamor.plugins import is_plugin, name_of, short_name, wrap_user_errors
from glamor.seeds import draw_seed, random_stream

# Takes the shape of a state, (S, ...), the number of features to give, and its own options.
EncoderFactory: TypeAlias = Callable[..., nn.Module]


class GoalModel(nn.Module, ABC):
    """The base class of models: it encodes states and goals. Subclasses add heads and losses."""

    OUTPUTS: ClassVar[
        tuple[str, ...]
    ] = ()  # names of the output layers, which Muon leaves to AdamW

    def __init__(
        self,
        spaces: Spaces,
        config: ModelConfig,
        seed: int = 0,
        encoder: EncoderFactory | None = None,
        options: Any = None,
    ) -> None:
        """`encoder` replaces the encoder that `config` names. `options` is the `Algorithm`."""
        super().__init__()
        self.spaces = spaces
        self.config = config = _resolved(config, spaces, encoder)
        self.options = options
        self.loss_weights: dict[str, float] = {}  # by the loss's name; 1 if it is not listed
        self.seed = seed
        self.goal_mask: Tensor | None
        self.register_buffer("goal_mask", _goal_mask(spaces), persistent=False)

        def new_encoder(stack: int) -> nn.Module:
            if encoder is None:
                return make_encoder(config, stack, spaces)
            return _checked(encoder, config, (stack, *spaces.frame_shape))

        with self.randomness("weights"):
            self.normaliser = Normaliser(spaces)
            self.state_encoder = new_encoder(spaces.stack)
            is_shared = config.share_encoder or config.relative
            self.goal_encoder = None if is_shared else new_encoder(1)
            is_vector = config.relative == "vector"
            self.vector_goal = VectorGoal(spaces, config.features) if is_vector else None
            self.mixer = make_mixer(config)
            self.add_heads()
            self.check_heads()
            self.deadline = Deadline(config.features) if config.deadline else None
            self.memory = Memory(new_encoder(1), config.features, spaces) if spaces.memory else None
        self.train()

    @abstractmethod
    def add_heads(self) -> None:
        """Create the layers that read the features. Their first weights follow the run's seed."""

    def check_heads(self) -> None:
        """Raise `BadInput` if a subclass's `add_heads` left out layers that this class needs."""

    @abstractmethod
    def losses(self, batch: Batch, features: Features) -> dict[str, Tensor]:
        """Scalar losses by name. Each is logged as `train/NAME`, before it is weighted."""

    def batch_losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch, self(batch.states, batch.goals, batch.steps_left, *batch.past))

    def total_loss(self, losses: Mapping[str, Tensor]) -> Tensor:
        """The weighted sum that training minimises."""
        weights = self.loss_weights
        if unknown := weights.keys() - losses.keys():
            raise BadInput(f"loss_weights names {min(unknown)!r}; the losses are {list(losses)}")
        terms = [weights[name] * x if name in weights else x for name, x in losses.items()]
        return sum(terms[1:], terms[0])

    def forward(
        self, states: Tensor, goals: Tensor, steps_left: Tensor | None = None, *past: Tensor
    ) -> Features:
        goals = goals[:, None]
        if self.goal_mask is not None:
            goals = goals * self.goal_mask
        if self.vector_goal is not None:
            state = self.state_features(states)
            goal = self.vector_goal(states[:, -1], goals[:, 0], self.normaliser)
        elif self.goal_encoder is None:
            state, goal = self.state_features(torch.cat([states, goals.expand_as(states)])).chunk(2)
        else:
            state, goal = self.state_features(states), self.goal_encoder(self._input(goals))
        if self.deadline is not None:
            if steps_left is None:
                steps_left = torch.full((len(state),), self.spaces.horizon, device=state.device)
            clock = self.deadline(steps_left)
            state, goal = state + clock, goal + clock  # so that their difference stays as it is
        if past:
            recalled = self._recalled(*past)
            state, goal = state + recalled, goal + recalled
        return Features(state, goal, self.mixer(torch.cat([state, goal], dim=1)))

    def state_features(self, states: Tensor, *past: Tensor) -> Tensor:
        """The encoder's output [B, F]; with a `past`, followed by what the memory recalls of it."""
        features: Tensor = self.state_encoder(self._input(states))
        return torch.cat([features, self._recalled(*past)], dim=1) if past else features

    def _recalled(self, frames: Tensor, actions: Tensor) -> Tensor:
        assert self.memory is not None
        recalled: Tensor = self.memory(self._input(frames), actions)
        return recalled

    def _input(self, frames: Tensor) -> Tensor:
        is_raw = getattr(self.state_encoder, "raw_input", False)
        normalised: Tensor = frames.float() if is_raw else self.normaliser(frames)
        return normalised

    @property
    def has_user_code(self) -> bool:
        """Whether its class or its encoder comes from outside glamor."""
        is_shipped = type(self).__module__.startswith("glamor.models.")
        return not is_shipped or is_plugin(self.config.encoder)

    def hidden_matrices(self) -> set[str]:
        """The names of the weight matrices of all layers but the output layers."""
        return {
            f"{path}.{name}"
            for path, layer in self.named_modules()
            if isinstance(layer, nn.Linear | nn.Conv2d | nn.LSTM) and path not in self.OUTPUTS
            for name, weights in layer.named_parameters()
            if weights.ndim > 1
        }

    def arrays(self) -> dict[str, Array]:
        """A copy of the weights."""
        return copied_arrays(self.state_dict())

    def load_arrays(self, arrays: dict[str, Array]) -> None:
        try:
            self.load_state_dict(as_tensors(arrays))
        except RuntimeError as error:
            raise BadInput(
                f"the saved weights do not fit {type(self).__name__} with the encoder "
                f"{self.config.encoder}; give both as in training, or train in another folder "
                f"({describe(error):.300})"
            ) from None

    @contextmanager
    def randomness(self, stream: str, number: int = 0) -> Iterator[None]:
        """Seed torch for one piece of work, such as first weights or an update's dropout."""
        seed, device = draw_seed(random_stream(self.seed, stream, number)), self._user_gpu()
        with torch.random.fork_rng(devices=[] if device is None else [device]):
            torch.default_generator.manual_seed(seed)
            if device is not None:
                torch.cuda.default_generators[device].manual_seed(seed)
            yield

    def _user_gpu(self) -> int | None:
        """The GPU on which a user's code may draw random numbers; glamor's own draws none."""
        weights = next(self.parameters(), None) if self.has_user_code else None
        return weights.device.index if weights is not None and weights.is_cuda else None

    def train(self, mode: bool = True) -> Self:
        """Set the mode. A frozen module stays in eval mode, so its BatchNorm is frozen too."""
        super().train(mode)
        for module in self.modules() if mode and self.has_user_code else ():
            is_trained = [each.requires_grad for each in module.parameters()]
            if is_trained and not any(is_trained) and module is not self:
                module.eval()
        return self

    def set_training(self, training: bool) -> None:
        """Call `train` only if the mode changes, which saves time."""
        if self.training != training:
            self.train(training)


def _goal_mask(spaces: Spaces) -> Tensor | None:
    """Which values of a frame belong to the goal's parts, if it has any."""
    if (positions := spaces.goal_positions) is None:
        return None
    mask = torch.zeros(spaces.frame_shape, dtype=torch.bool)
    mask.view(-1)[positions] = True
    return mask


def _resolved(config: ModelConfig, spaces: Spaces, encoder: EncoderFactory | None) -> ModelConfig:
    """`config` with each `auto` decided, as a snapshot stores it."""
    name = config.encoder
    if is_plugin(name):
        if encoder is None:
            raise BadInput(
                f"this model has the custom encoder {name}, and glamor.load imports no code; "
                f"pass it as encoder={short_name(name)}"
            )
    elif encoder:
        name = name_of(encoder)
    elif config.encoder_options:
        raise BadInput(f"model.encoder_options are for your own encoder, and {name} takes none")
    elif name == "auto":
        name = "keypoints" if max(spaces.image_shape[:2], default=0) > SMALL_IMAGE_SIDE else "mlp"
    elif name == "none":
        if (features := spaces.stack * math.prod(spaces.frame_shape)) > MAX_WIDTH:
            raise BadInput(f"a state has {features:,} numbers, too many for model.encoder none")
        config = replace(config, features=features, share_encoder=True)
    # Among continuous features no difference is ever 0, so a relative agent would never stop.
    relative = config.relative
    if relative == "auto" or (relative == "vector" and spaces.image_shape):
        relative = bool(spaces.image_shape)
    chunk = min(config.chunk or spaces.horizon, spaces.horizon) if spaces.is_continuous else 0
    return replace(config, encoder=name, relative=relative, chunk=chunk)


def _checked(factory: EncoderFactory, config: ModelConfig, shape: tuple[int, ...]) -> nn.Module:
    with wrap_user_errors(f"the encoder {config.encoder}, given {shape} and {config.features},"):
        encoder = factory(shape, config.features, **config.encoder_options)
        with torch.no_grad():
            given = tuple(encoder.eval()(torch.zeros(2, *shape)).shape)
    if given != (2, config.features):
        raise BadInput(
            f"the encoder {config.encoder} turns a batch {(2, *shape)} into {given}; "
            f"it must give {(2, config.features)}"
        )
    return encoder
