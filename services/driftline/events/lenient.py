"""Validates a struct as people write it: "3" for 3, 7 for a name.

msgspec takes only exact types, and is several times as quick. What it refuses goes to pydantic, which is
given the same declaration: the struct's fields, the limits in their `Meta`, and any validators beside them.
"""

import operator
from collections.abc import Callable
from functools import reduce
from sys import float_info
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)

_Struct = TypeVar("_Struct", bound=msgspec.Struct)
_LIMITS = ("ge", "le", "min_length", "max_length", "pattern")


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


OR_NONE = WrapValidator(_or_none)
"""An odd value is dropped without a word."""
OR_NUMBER = Field(coerce_numbers_to_str=True)

Finite = Annotated[float, msgspec.Meta(ge=-float_info.max, le=float_info.max)]


def about(description: str, **limits: Any) -> msgspec.Meta:
    return msgspec.Meta(description=description, **limits)


def lenient_validator(struct: type[_Struct]) -> Callable[[Any], _Struct]:
    """What it returns raises pydantic's ValidationError."""
    return TypeAdapter[_Struct](_for_pydantic(struct)).validate_python


def _for_pydantic(kind: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return Annotated[_for_pydantic(parts[0]), *map(_as_field, parts[1:])]
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_for_pydantic, parts))
    if origin in (list, dict):
        return origin[*map(_for_pydantic, parts)]
    if kind is float:
        return Annotated[float, Field(allow_inf_nan=False)]
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return kind
    fields: dict[str, Any] = {
        field.name: (_for_pydantic(field.type), ... if field.required else None)
        for field in msgspec.structs.fields(kind)
    }

    def build(model: BaseModel) -> Any:
        return kind(**{name: getattr(model, name) for name in model.model_fields_set})

    return Annotated[create_model(kind.__name__, **fields), AfterValidator(build)]


def _as_field(note: Any) -> Any:
    if not isinstance(note, msgspec.Meta):
        return note
    return Field(**{name: limit for name in _LIMITS if (limit := getattr(note, name)) is not None})
