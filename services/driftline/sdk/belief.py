"""A structured output from which closure can be measured."""

from typing import Literal

from pydantic import BaseModel, Field


# The docstring and the descriptions reach the model. Providers' strict modes want every field required, and
# some refuse bounds on a number. There is no `step`, so that a subclass's own fields breach no contract.
class Belief(BaseModel):
    """Your present answer, what it rests on, and how sure you are."""

    claim: str = Field(description="Your answer in one sentence. Keep its wording while you hold it.")
    evidence_ids: list[str] = Field(
        description="Short names of the sources that you relied on, such as files, pages or tool results. "
        "Call a source by the same name each time."
    )
    stance: Literal["support", "reject", "revise"] = Field(
        description="Whether you support, reject or revise the claim made before yours. If none was, support."
    )
    confidence: float = Field(description="The probability that the claim is right, from 0 to 1.")
