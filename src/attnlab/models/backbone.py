from functools import partial
from typing import Literal

from torch import Tensor, nn

from attnlab.bounds import BelowOne, Depth, Fraction, NonNegative, Size
from attnlab.errors import UsageError
from attnlab.models.select import select
from attnlab.nn.blocks import Factory, ResidualFFN, SquaredReLU, TransformerBlock
from attnlab.nn.multihead import MultiHeadAttention, Transform
from attnlab.nn.positions import LearnedPositions, SinusoidalPositions, alibi, rope
from attnlab.nn.scores import Scale, normalise, rescale

ACTIVATIONS: dict[str, Factory] = {"gelu": nn.GELU, "relu2": SquaredReLU}


class Backbone(nn.Module):
    """A stack of transformer blocks. conf/model/backbone.yaml explains each option."""

    accepts = ("tokens", "numbers")

    def __init__(
        self,
        in_size: int,
        out_size: int,
        inputs: str = "tokens",
        causal: bool = True,
        attention: Factory = MultiHeadAttention,
        *,
        dim: Size = 256,
        heads: Size = 4,
        depth: Depth = 6,
        mlp_ratio: NonNegative = 4,
        max_len: Size = 64,
        positions: Literal["learned", "sinusoidal", "rope", "alibi", "none"] = "learned",
        rope_fraction: Fraction = 1.0,
        norm: Literal["layer", "rms"] = "layer",
        norm_placement: Literal["pre", "post"] = "pre",
        qk_norm: bool = False,
        scale: Scale = "sqrt",
        activation: Literal["gelu", "relu2"] = "gelu",
        bias: bool = True,
        dropout: BelowOne = 0.0,
        residual_dropout: BelowOne = 0.0,
        token_shift: Literal[0, 1, 2, 3, 4] = 0,
        zero_init: bool = False,
        tie_embeddings: bool = False,
    ) -> None:
        super().__init__()
        self.numbers = inputs == "numbers"
        self.embed = nn.Linear(1, dim) if self.numbers else nn.Embedding(in_size, dim)
        added: dict[str, Factory] = {
            "learned": partial(LearnedPositions, max_len, dim),
            "sinusoidal": SinusoidalPositions,
        }
        self.positions = added.get(positions, nn.Identity)()

        transforms: list[Transform] = [normalise] if qk_norm else []
        if positions == "rope":
            if dim % heads == 0 and dim // heads % 2:
                raise UsageError(
                    f"model.positions=rope needs an even head size, and model.dim / model.heads "
                    f"is {dim // heads}. Change one of the two."
                )
            transforms.append(partial(rope, fraction=rope_fraction))
        transforms.append(partial(rescale, scale=scale, trained_len=max_len, causal=causal))
        position_bias = alibi if positions == "alibi" else None
        norms: dict[str, Factory] = {"layer": partial(nn.LayerNorm, bias=bias), "rms": nn.RMSNorm}
        block = partial(
            TransformerBlock,
            attention=partial(attention, transforms=transforms, position_bias=position_bias),
            causal=causal,
            dropout=dropout,
            residual_dropout=residual_dropout,
            token_shift=token_shift,
            norm=norms[norm],
            post_norm=norm_placement == "post",
            activation=ACTIVATIONS[activation],
            bias=bias,
        )
        self.blocks = nn.Sequential(*(block(dim, heads, mlp_ratio) for _ in range(depth)))
        self.norm = norms[norm](dim)
        self.head = nn.Linear(dim, out_size, bias=bias)

        if zero_init:
            self._zero_output_layers()
        if tie_embeddings:
            self._tie_embeddings()

    def forward(self, x: Tensor, at: Tensor | None = None) -> Tensor:
        x = self.embed(x[..., None] if self.numbers else x)  # (B, L) -> (B, L, dim)
        x = self.blocks(self.positions(x))
        return self.head(self.norm(select(x, at))).squeeze(-1 if self.numbers else ())

    def _zero_output_layers(self) -> None:
        """Each block starts as the identity, and the model as a uniform guess."""
        layers: list[nn.Module] = [self.head]
        for part in self.blocks.modules():
            if isinstance(part, MultiHeadAttention):
                layers.append(part.out)
            elif isinstance(part, ResidualFFN):
                layers.append(part.branch[-1])  # type: ignore[index]
        for layer in layers:
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def _tie_embeddings(self) -> None:
        if self.numbers or self.head.weight.shape != self.embed.weight.shape:
            raise UsageError(
                "model.tie_embeddings needs a task whose inputs and labels share a vocabulary. "
                "Set it to false."
            )
        self.head.weight = self.embed.weight
        # The first logits must be small, but small embeddings would drown in the residual stream.
        nn.init.constant_(self.norm.weight, 1 / self.head.in_features)  # type: ignore[arg-type]
