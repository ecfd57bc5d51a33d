"""The settings under `ratings.`"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationInfo, field_validator

from foretell.commas import LISTED

ModelName = Literal["als", "bayes", "implicit"]
ROLES = ("user", "item", "rating", "time")
Role = Annotated[str, StringConstraints(to_lower=True)]
Weight = Annotated[float, Field(ge=0, le=1e9)]


class RatingsSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True):
    columns: Annotated[tuple[Role, ...], LISTED] | None = Field(
        default=None,
        description="column order of a file with no header, such as item,user,rating,time; skip ignores one",
    )
    scale: Annotated[tuple[float, float], LISTED] | None = Field(
        default=None, description="lowest and highest rating, such as 1,5 (default: from the data)"
    )
    zeros: Literal["unrated", "rating"] | None = Field(
        default=None, description="what a 0 means, unrated or rating; needed where zeros dominate"
    )
    day_first: bool | None = Field(default=None, description="whether 3/4/2005 is in April (default: from the data)")
    max_rejected: float = Field(
        default=0.01, ge=0, le=1, description="the share of an input's rows that may be rejected (default: 0.01)"
    )

    reg: Weight | Literal["auto"] = Field(
        default="auto", description="the penalty for each rating of a row, as MLlib's regParam, or auto (the default)"
    )
    reg_base: Weight | None = Field(
        default=None,
        description="the constant part of each row's penalty (default: 0, or tuned when ratings.reg is auto)",
    )
    model: ModelName | None = Field(
        default=None, description="bayes, als or implicit (default: bayes; als with a penalty; implicit for clicks)"
    )
    rank: int | None = Field(
        default=None, ge=0, le=1000, description="the length of the vectors, 0 to 1000 (default: 50; implicit 128)"
    )
    choice_rank: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="the length of the vectors that order lists (default: 128; 0 for als with a number as ratings.reg)",
    )
    confidence: float | None = Field(
        default=None, gt=0, le=1e6, description="the extra weight of a pair that occurred, in lists (default: tuned)"
    )
    sweeps: int | None = Field(
        default=None, ge=1, description="how many sweeps to run (default: by the size of the data, or until settled)"
    )
    holdout: float = Field(
        default=0.1,
        gt=0,
        le=0.5,
        description="the share of each user's ratings held out, without --test (default: 0.1)",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**63, description="decides the random start and the hashed splits (default: 0)"
    )
    partitions: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        description="blocks of users, and of items (default: from the cores and the data)",
    )

    top: int = Field(default=10, ge=1, le=10_000, description="the length of each list (default: 10)")
    alignment: float | None = Field(
        default=None, ge=0, le=1, description="w, from 0 to 1: order lists by (1 - w) × item bias + w × alignment"
    )
    reasons: int | None = Field(
        default=None,
        ge=0,
        le=100,
        description="rated titles named for each recommendation (default: 3 for some users, 0 for all)",
    )
    report_user: str | None = Field(
        default=None, description="the person whom the report shows (default: a typical one)"
    )

    @property
    def penalised(self) -> bool:
        return self.reg != "auto" or self.reg_base is not None

    def length(self, model: ModelName) -> int:
        """Of the vectors that predict ratings."""
        return 0 if model == "implicit" else 50 if self.rank is None else self.rank

    def choice_length(self, model: ModelName) -> int:
        if model == "implicit":
            return next(each for each in (self.rank, self.choice_rank, 128) if each is not None)
        return 128 * (self.reg == "auto") if self.choice_rank is None else self.choice_rank

    def tunes(self, model: ModelName) -> bool:
        """Whether anything is chosen on validation rows."""
        if model == "implicit":
            return self.reg == "auto" or not self.confidence
        return self.reg == "auto" or self.choice_length(model) > 0

    @field_validator("columns")
    @classmethod
    def _name_each_role_once(cls, columns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        named = [name for name in (ROLES if columns is None else columns) if name != "skip"]
        if len(set(named)) < len(named) or not {"user", "item"} <= set(named) <= set(ROLES):
            raise ValueError("it must name user and item, may name rating, time and skip, and can repeat only skip")
        return columns

    @field_validator("model")
    @classmethod
    def _learn_no_penalty(cls, model: ModelName | None, info: ValidationInfo) -> ModelName | None:
        if model == "bayes" and (info.data.get("reg", "auto") != "auto" or info.data.get("reg_base") is not None):
            raise ValueError("it learns its own priors, so leave ratings.reg and ratings.reg_base unset")
        return model

    @field_validator("scale")
    @classmethod
    def _rise(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating comes first")
        return scale
