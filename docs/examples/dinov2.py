"""A frozen DINOv2 as the encoder of RGB frames. It needs `pip install transformers`.

glamor train room --model.encoder dinov2:DINOv2 --model.encoder-options.size 56
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # of ImageNet


class DINOv2(nn.Module):
    raw_input = True  # pixels from 0 to 255, without glamor's normalisation

    def __init__(
        self, shape: tuple[int, ...], features: int, name="facebook/dinov2-small", size=112
    ) -> None:
        super().__init__()
        self.size = size  # frames are resized to this side, which DINOv2 cuts into patches of 14
        self.backbone = AutoModel.from_pretrained(name).requires_grad_(False)
        patches = (size // self.backbone.config.patch_size) ** 2
        width = shape[0] * patches * self.backbone.config.hidden_size
        self.head = nn.Sequential(nn.Linear(width, features), nn.LayerNorm(features))

    def forward(self, frames: Tensor) -> Tensor:
        """[B, S, H, W, 3] to [B, features]."""
        images = (frames.flatten(0, 1) / 255 - MEAN.to(frames)) / STD.to(frames)
        images = functional.interpolate(images.movedim(3, 1), self.size, mode="bilinear")
        patches = self.backbone(images).last_hidden_state[:, 1:]  # unlike token 0, they say where
        return self.head(patches.reshape(len(frames), -1))
