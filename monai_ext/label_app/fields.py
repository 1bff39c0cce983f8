"""The fields that a request may hold. Any other is refused, and none is a path or free text for a config."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Text = Annotated[str, Field(max_length=200)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    client_id: Text | None = None


class InferFields(Fields):
    result_extension: Literal[".nii.gz", ".nii", ".nrrd"] = ".nii.gz"
    result_dtype: Literal["uint8"] | None = None


class Segment(BaseModel):
    """What one value of a submitted mask means. Clients add fields of their own, such as a colour."""

    name: Text
    idx: int = Field(ge=0, le=65535)


class LabelFields(Fields):
    label_info: list[Segment] | None = None
    bscans: list[Annotated[int, Field(ge=0)]] | None = Field(default=None, min_length=1)


class TrainFields(Fields):
    """None leaves a setting as it was in the served run."""

    max_epochs: int = Field(default=5, ge=1, le=1000)
    epoch_length: int | None = Field(default=None, ge=1, le=10_000)
    learning_rate: float | None = Field(default=None, gt=0, le=1)
