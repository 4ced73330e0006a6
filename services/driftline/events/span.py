"""What a turn keeps of the span that it was made from."""

from pydantic import BaseModel, Field


class Span(BaseModel):
    end_ns: int = Field(
        ge=0, lt=2**64, description="When the span ended, which orders turns made from spans."
    )
