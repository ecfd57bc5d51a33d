"""A perceptual loss for text: the distance between output and target in a frozen encoder's hidden features.

With E the encoder's token embeddings and hₗ its hidden state after layer l, a text with logits z and tokens y has

    aₗ = hₗ(softmax(z) E)        bₗ = hₗ(E[y])
    token:   d = meanₗ meanₜ (1 − cos(aₗₜ, bₗₜ))
    pooled:  d = meanₗ (1 − cos(meanₜ aₗₜ, meanₜ bₗₜ))

where t runs over the text's own positions. The loss is the mean of d over the texts.
"""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from foretell.text.settings import Features


class PerceptualLoss(nn.Module):
    """Freezes `encoder`, a transformers model. Layer 0 is its embedding layer.

    `straight_through` shows it the likeliest token, while the gradient is still that of the softmax.
    `vocabulary` is the encoder's id for each column of the logits, where a model has fewer tokens than the encoder.
    `start` is a token, such as [CLS], that the encoder expects before each text and the model does not predict.
    """

    table: Tensor

    def __init__(
        self,
        encoder: Any,
        layers: Sequence[int],
        features: Features = "token",
        straight_through: bool = False,
        vocabulary: Tensor | None = None,
        start: int | None = None,
    ) -> None:
        super().__init__()
        depth = encoder.config.num_hidden_layers
        if not layers or not all(0 <= layer <= depth for layer in layers):
            raise ValueError(f"layers must be some of 0 to {depth}, but are {list(layers)}")
        if features not in ("token", "pooled"):
            raise ValueError(f"features must be token or pooled, but is {features!r}")
        self.encoder = encoder.eval().requires_grad_(False)
        self.layers, self.features, self.straight_through, self.start = layers, features, straight_through, start
        table = encoder.get_input_embeddings().weight.detach()
        self.register_buffer("table", table if vocabulary is None else table[vocabulary], persistent=False)

    def train(self, mode: bool = True) -> Self:
        """The encoder's dropout stays off, even inside a model that is training."""
        super().train(mode)
        self.encoder.eval()
        return self

    def forward(self, logits: Tensor, targets: Tensor, mask: Tensor | None = None) -> Tensor:
        """`logits` are (texts, positions, vocabulary). `targets`, in the encoder's ids, are (texts, positions).

        So is `mask`, which is false at the padding after each text.
        """
        mask = torch.ones_like(targets, dtype=torch.bool) if mask is None else mask.bool()
        tokens = logits[mask].softmax(-1)  # (real positions, vocabulary)
        if self.straight_through:
            hard = torch.zeros_like(tokens).scatter_(-1, tokens.argmax(-1, keepdim=True), 1)
            tokens = hard + (tokens - tokens.detach())
        made = self._hidden(tokens.to(self.table.dtype) @ self.table, mask)
        with torch.no_grad():
            wanted = self._hidden(self.encoder.get_input_embeddings()(targets[mask]), mask)

        share = mask.to(made.dtype) / mask.sum(1, keepdim=True).clamp(min=1)
        if self.features == "pooled":
            return _distance((made * share[..., None]).sum(2), (wanted * share[..., None]).sum(2)).mean()
        return (_distance(made, wanted) * share).sum(2).mean()

    def _hidden(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """(layers, texts, positions, features), from the embeddings of the real positions."""
        inputs = embedded.new_zeros(*mask.shape, embedded.shape[1]).masked_scatter(mask[..., None], embedded)
        seen = mask
        if self.start is not None:
            first = self.encoder.get_input_embeddings().weight[self.start].expand(len(mask), 1, -1)
            inputs, seen = torch.cat([first, inputs], 1), functional.pad(mask, (1, 0), value=True)
        states = self.encoder(inputs_embeds=inputs, attention_mask=seen, output_hidden_states=True).hidden_states
        return torch.stack([states[layer][:, -mask.shape[1] :] for layer in self.layers])


def _distance(one: Tensor, other: Tensor) -> Tensor:
    """1 − cos, in a form that rounding never makes negative."""
    return (functional.normalize(one, dim=-1) - functional.normalize(other, dim=-1)).square().sum(-1) / 2
