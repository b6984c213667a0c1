"""The LSTM and the MLP. Both map (batch, time, features) to (batch, time, outputs), causally."""

import torch
from torch import Tensor, nn

from volsel.learn.settings import Settings

_FORGET_ENTITY = 0.1


class Network(nn.Module):
    """An entity embedding, a body, and a head that sees both the body and the day's own features."""

    def __init__(self, features: int, entities: int, outputs: int, settings: Settings) -> None:
        super().__init__()
        width, hidden = features + settings.embedding, settings.hidden
        self.embedding = nn.Parameter(torch.zeros(entities + 1, settings.embedding))
        self.body = _BODIES[settings.network](width, hidden)
        self.mix = nn.Sequential(nn.Linear(width + hidden, hidden), nn.SiLU())
        self.dropout = settings.dropout
        self.head = nn.Linear(hidden, outputs)

    def forward(self, features: Tensor, entity: Tensor) -> Tensor:
        if self.training:
            # Entity 0 learns to stand in for a symbol that appears only after the fit.
            entity = entity * (torch.rand(entity.shape, device=entity.device) >= _FORGET_ENTITY)
        # A product, because the gradient of indexing is not deterministic on every device.
        one_hot = entity[:, None] == torch.arange(len(self.embedding), device=entity.device)
        embedded = one_hot.to(self.embedding.dtype) @ self.embedding
        inputs = torch.cat([features, embedded[:, None].expand(-1, features.shape[1], -1)], dim=-1)
        state = nn.functional.dropout(self.body(inputs), self.dropout, self.training)
        outputs: Tensor = self.head(self.mix(torch.cat([inputs, state], dim=-1)))
        return outputs


class _LSTM(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, inputs: Tensor) -> Tensor:
        states: Tensor = self.lstm(inputs)[0]
        return states


class _MLP(nn.Sequential):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(nn.Linear(width, hidden), nn.SiLU())


_BODIES: dict[str, type[_LSTM | _MLP]] = {"lstm": _LSTM, "mlp": _MLP}
