"""The settings under `scans.`"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from foretell.commas import LISTED

Kind = Literal["pretrained", "reference", "perceptron"]


class ScansSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True):
    positive: Annotated[tuple[str, ...], LISTED] = Field(
        default=(), description="the classes to flag, such as glioma,meningioma (default: yes, tumour and the like)"
    )
    negative: Annotated[tuple[str, ...], LISTED] = Field(
        default=(), description="the classes that are clear (default: no, normal and the like, or the only other one)"
    )
    max_rejected: float = Field(
        default=0.01, ge=0, le=1, description="the share of an input's files that may be rejected (default: 0.01)"
    )
    likeness: float = Field(
        default=0.65, ge=0.5, le=1, description="the correlation of fine detail that makes a copy (default: 0.65)"
    )
    split: Literal["groups", "random"] = Field(
        default="groups", description="groups (the default), or random, which ignores copies and flatters the model"
    )
    holdout: float = Field(
        default=1 / 3, gt=0, le=0.5, description="the share of the groups held out, without --test (default: a third)"
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="decides the splits and the random start (default: 0)")

    model: Kind = Field(default="pretrained", description="pretrained (the default), reference or perceptron")
    backbone: str = Field(
        default="facebook/dinov2-small",
        min_length=1,
        description="for pretrained: a Hugging Face name or a folder (default: facebook/dinov2-small)",
    )
    copies: int = Field(default=4, ge=1, description="the most copies of one picture to train on at once (default: 4)")
    epochs: int = Field(default=20, ge=1, description="for reference: the most epochs (default: 20)")
    patience: int = Field(
        default=4, ge=1, description="for reference: epochs with no better validation AUC before it stops (default: 4)"
    )
    batch: int = Field(default=16, ge=1, le=4096, description="for reference: scans a step, in all (default: 16)")
    rate: float = Field(default=5e-4, gt=0, le=0.1, description="for reference: Adam's learning rate (default: 0.0005)")
    workers: int | None = Field(
        default=None, ge=1, description="for reference: tasks that train together (default: all, up to batch / 2)"
    )

    threshold: Literal["sensitivity", "youden"] = Field(
        default="sensitivity", description="how the threshold is chosen: sensitivity (the default) or youden"
    )
    sensitivity: float = Field(
        default=0.95, gt=0, le=1, description="the share of positives to flag in the validation data (default: 0.95)"
    )
