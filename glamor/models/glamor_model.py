"""The inverse model p(actions | state, goal) and the action prior p(actions | state)."""

import torch
from torch import Tensor, nn

from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput
from glamor.models.config import ModelConfig
from glamor.models.encoders import Normaliser, make_encoder
from glamor.models.heads import SequenceHead
from glamor.seeds import draw_seed, random_stream


class GlamorModel(nn.Module):
    def __init__(self, spaces: Spaces, config: ModelConfig, seed: int = 0) -> None:
        super().__init__()
        if config.encoder != "mlp" and not spaces.is_image:
            raise BadInput(f"the {config.encoder} encoder reads images only; use the mlp encoder")
        self.spaces = spaces
        self.config = config
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(draw_seed(random_stream(seed, "weights")))
            self.normaliser = Normaliser(spaces.frame_shape)
            self.state_encoder = make_encoder(config, spaces.stack, spaces.frame_shape)
            self.goal_encoder = (
                None if config.share_encoder else make_encoder(config, 1, spaces.frame_shape)
            )
            self.mixer = nn.Sequential(
                nn.Linear(2 * config.features, config.mixer_hidden),
                nn.LayerNorm(config.mixer_hidden),
                nn.ReLU(),
                nn.Linear(config.mixer_hidden, config.context),
                nn.ReLU(),
            )
            self.inverse = SequenceHead(
                config.context, config.step_context, config.inverse_units, spaces.n_actions
            )
            self.prior = SequenceHead(
                config.features, config.step_context, config.prior_units, spaces.n_actions
            )

    def forward(self, states: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
        """The contexts of the inverse model and of the prior, for states and goal frames."""
        state = self.state_encoder(self.normaliser(states))
        goals = self.normaliser(goals)[:, None]
        if self.goal_encoder is None:
            goal = self.state_encoder(goals.expand_as(states))
        else:
            goal = self.goal_encoder(goals)
        return self.mixer(torch.cat([state, goal], dim=1)), state

    def arrays(self) -> dict[str, Array]:
        """A copy of the weights."""
        return {name: each.numpy(force=True).copy() for name, each in self.state_dict().items()}

    def load_arrays(self, arrays: dict[str, Array]) -> None:
        self.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})
