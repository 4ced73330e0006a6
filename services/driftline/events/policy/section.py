"""The base of every part of a policy."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # A misspelt key must be an error: ignoring it would silently switch a check off.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
