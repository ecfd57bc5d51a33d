"""The settings under `text.`"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, field_validator

from foretell.commas import LISTED

Features = Literal["token", "pooled"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
JUDGE = "sentence-transformers/all-MiniLM-L12-v2"


class TextSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True):
    max_rejected: float = Field(
        default=0.01, ge=0, le=1, description="the share of the rows that may be rejected (default: 0.01)"
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="decides the split and the random starts (default: 0)")
    encoder: str = Field(
        default=ENCODER, min_length=1, description=f"the loss's: a Hugging Face name or a folder (default: {ENCODER})"
    )
    judge: str = Field(
        default=JUDGE, min_length=1, description=f"a second encoder, which scores the decodes (default: {JUDGE})"
    )
    layers: Annotated[tuple[NonNegativeInt, ...], LISTED] = Field(
        default=(1, 2), min_length=1, description="the encoder's layers to compare; 0 is its embeddings (default: 1,2)"
    )
    features: Annotated[tuple[Features, ...], LISTED] = Field(
        default=("token", "pooled"), min_length=1, description="the forms of the loss to try (default: token,pooled)"
    )
    tokens: Literal["soft", "straight_through"] = Field(
        default="soft", description="what the encoder is shown: soft (the default) or straight_through"
    )
    weights: Annotated[tuple[PositiveFloat, ...], LISTED] = Field(
        default=(0.3, 1, 3), min_length=1, description="the loss's weights to try on validation (default: 0.3,1,3)"
    )
    sample: int = Field(
        default=16, ge=1, le=64, description="how many of each batch's 64 titles the loss sees (default: 16)"
    )
    width: int = Field(
        default=8, ge=2, le=512, description="numbers in the autoencoder's token embeddings (default: 8)"
    )
    epochs: int = Field(default=12, ge=1, description="passes over the training titles (default: 12)")
    seeds: int = Field(default=3, ge=2, le=30, description="random starts; intervals need two or more (default: 3)")

    @field_validator("layers", "features", "weights")
    @classmethod
    def _once_each(cls, value: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(value))
