"""What the models of all algorithms share: reading a state and a goal."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, TypeAlias

import torch
from torch import Tensor, nn

from glamor.data.preprocessing import SMALL_IMAGE_SIDE
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput, describe
from glamor.models.arrays import as_tensors, copied_arrays
from glamor.models.config import MAX_WIDTH, ModelConfig
from glamor.models.encoders import Normaliser, make_encoder
from glamor.models.memory import Memory
from glamor.models.mixers import Deadline, make_mixer
from glamor.plugins import is_plugin, short_name, wrap_user_errors
from glamor.seeds import draw_seed, random_stream

# Takes the shape of a state, (S, ...), and the number of features to give.
EncoderFactory: TypeAlias = Callable[[tuple[int, ...], int], nn.Module]


class GoalModel(nn.Module, ABC):
    LOSSES: ClassVar[tuple[str, ...]]
    OUTPUTS: ClassVar[tuple[str, ...]]  # the layers that give its predictions

    def __init__(
        self,
        spaces: Spaces,
        config: ModelConfig,
        seed: int = 0,
        encoder: EncoderFactory | None = None,
    ) -> None:
        """`encoder` makes the user's own encoders, in place of those that `config` names."""
        super().__init__()
        self.spaces = spaces
        self.config = config = _settled(config, spaces, encoder)
        self._seed = seed

        def new_encoder(stack: int) -> nn.Module:
            if encoder is None:
                return make_encoder(config, stack, spaces)
            return _checked(encoder, config, (stack, *spaces.frame_shape))

        with self.randomness("weights"):
            self.normaliser = Normaliser(spaces)
            self.state_encoder = new_encoder(spaces.stack)
            is_shared = config.share_encoder or config.relative
            self.goal_encoder = None if is_shared else new_encoder(1)
            self.mixer = make_mixer(config)
            self._add_heads()
            self.deadline = Deadline(config.features) if config.deadline else None
            self.memory = (
                Memory(new_encoder(1), config.features, spaces.n_actions) if spaces.memory else None
            )

    @abstractmethod
    def _add_heads(self) -> None: ...

    @abstractmethod
    def losses(self, contexts: tuple[Tensor, Tensor], actions: Tensor, lengths: Tensor) -> Tensor:
        """The LOSSES of a batch of segments, from what `forward` made of their frames."""

    def forward(
        self, states: Tensor, goals: Tensor, steps_left: Tensor | None = None, *past: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Two contexts for the heads: that of state and goal, and that of the state alone."""
        goals = goals[:, None]
        if self.goal_encoder is None:
            both = self.normaliser(torch.cat([states, goals.expand_as(states)]))
            state, goal = self.state_encoder(both).chunk(2)
        else:
            state = self.state_encoder(self.normaliser(states))
            goal = self.goal_encoder(self.normaliser(goals))
        if self.deadline is not None:
            if steps_left is None:
                steps_left = torch.full((len(state),), self.spaces.horizon, device=state.device)
            clock = self.deadline(steps_left)
            state, goal = state + clock, goal + clock  # so that their difference stays as it is
        if past:
            recalled = self._recalled(*past)
            state, goal = state + recalled, goal + recalled
        return self.mixer(torch.cat([state, goal], dim=1)), state

    def state_features(self, states: Tensor, *past: Tensor) -> Tensor:
        """What the encoder sees, and beside it what the memory recalls of a `past`."""
        features: Tensor = self.state_encoder(self.normaliser(states))
        return torch.cat([features, self._recalled(*past)], dim=1) if past else features

    def _recalled(self, frames: Tensor, actions: Tensor) -> Tensor:
        assert self.memory is not None
        recalled: Tensor = self.memory(self.normaliser(frames), actions)
        return recalled

    def segment_losses(self, *segments: Tensor) -> Tensor:
        states, goals, actions, lengths, *others = segments
        return self.losses(self(states, goals, *others), actions, lengths)

    def hidden_matrices(self) -> set[str]:
        """The names of all layers' weight matrices, but for those that give the predictions."""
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
                f"the saved weights do not fit the encoder {self.config.encoder}; "
                f"give it as it was in training ({describe(error):.300})"
            ) from None

    @contextmanager
    def randomness(self, stream: str, number: int = 0) -> Iterator[None]:
        """Address what torch draws on the CPU, such as first weights or an encoder's dropout."""
        with torch.random.fork_rng(devices=[]):
            rng = random_stream(self._seed, stream, number)
            torch.default_generator.manual_seed(draw_seed(rng))
            yield

    def set_training(self, training: bool) -> None:
        """Like `train`, but quick when nothing changes."""
        if self.training != training:
            self.train(training)


def _settled(config: ModelConfig, spaces: Spaces, encoder: EncoderFactory | None) -> ModelConfig:
    """What a snapshot needs to know to build the same model, or to ask for its encoder."""
    name = config.encoder
    if is_plugin(name):
        if encoder is None:
            raise BadInput(
                f"this model has the custom encoder {name}, and glamor.load imports no code; "
                f"pass it as encoder={short_name(name)}"
            )
    elif encoder:
        name = f"{encoder.__module__}:{getattr(encoder, '__name__', 'Encoder')}"
    elif name == "auto":
        name = "keypoints" if max(spaces.image_shape[:2], default=0) > SMALL_IMAGE_SIDE else "mlp"
    elif name == "none":
        if (features := spaces.stack * math.prod(spaces.frame_shape)) > MAX_WIDTH:
            raise BadInput(f"a state has {features:,} numbers, too many for model.encoder none")
        config = replace(config, features=features, share_encoder=True)
    # Among continuous features no difference is ever nil, so a relative agent would never stop.
    relative = bool(spaces.image_shape) if config.relative == "auto" else config.relative
    return replace(config, encoder=name, relative=relative)


def _checked(factory: EncoderFactory, config: ModelConfig, shape: tuple[int, ...]) -> nn.Module:
    with wrap_user_errors(f"the encoder {config.encoder}, given {shape} and {config.features},"):
        encoder = factory(shape, config.features)
        with torch.no_grad():
            given = tuple(encoder.eval()(torch.zeros(2, *shape)).shape)
    if given != (2, config.features):
        raise BadInput(
            f"the encoder {config.encoder} turns a batch {(2, *shape)} into {given}; "
            f"it must give {(2, config.features)}"
        )
    return encoder.train()
