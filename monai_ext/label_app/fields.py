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
    model: Text | None = None
    """3D Slicer's plug-in says which model was chosen."""

    def segment_names(self) -> dict[int, str]:
        """What the values of the submitted mask mean; empty if they are the model's own."""
        segments = self.label_info or []
        if self.model is None:
            return {segment.idx: segment.name for segment in segments}
        # The plug-in's `idx` counts a segment named background too, which it leaves out of the list and of the mask.
        return {value: segment.name for value, segment in enumerate(segments, start=1)}


class TrainFields(Fields):
    """None leaves a setting as it was in the served run."""

    max_epochs: int = Field(default=5, ge=1, le=1000)
    epoch_length: int | None = Field(default=None, ge=1, le=10_000)
    learning_rate: float | None = Field(default=None, gt=0, le=1)
