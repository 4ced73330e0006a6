"""The inputs of the calibration anchor."""

from pydantic import BaseModel


class Interaction(BaseModel):
    accepted: bool = True
