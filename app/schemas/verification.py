"""The fields of /verify, and its answer."""

from pydantic import BaseModel, ConfigDict, Field

from tensormachines.app.schemas.answering import Answer, FaceBox
from tensormachines.core.model.verification import PAIR_STRANGER_RATE


class VerifyFields(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    stranger_rate: float = Field(
        PAIR_STRANGER_RATE,
        gt=0,
        lt=1,
        description="The share of pairs of different people that may be taken for one person.",
    )


class Verification(Answer):
    same: bool = Field(description="Whether `similarity` reaches `threshold`.")
    similarity: float = Field(description="The cosine between the two faces, from -1 to 1.")
    threshold: float = Field(description="The least similarity of one person.")
    boxes: list[FaceBox] = Field(description="The face that was compared in each photo.")
