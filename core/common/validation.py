"""Validates options, settings and file contents with pydantic.

A schema is a plain dataclass or a pydantic model. Validation differs from pydantic's default:

- Keys and `Literal` choices match regardless of case, spaces and hyphens.
- A single item is accepted for a tuple.
- A string or a boolean is never converted to a number, and a float must be finite.
- A failure is a one-line `UserError` that names the key.
"""

import dataclasses
import math
import operator
from collections.abc import Mapping
from functools import cache, lru_cache, partial, reduce
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    Strict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.fields import FieldInfo

from .errors import UserError, match_choice, normalize_name

MAX_SEED = 2**64 - 1

Fraction = Annotated[float, Field(ge=0, le=1)]
TimeLimit = Annotated[int, Field(ge=1, le=100_000)]  # env steps
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
ThreadCount = Annotated[int, Field(ge=1, le=4096)]

_ADAPTER_CACHE_SIZE = 512
_EXPECTED_VALUE_BY_ERROR_TYPE = {
    "int_type": "a whole number",
    "bool_type": "true or false",
    "string_type": "text",
    "path_type": "a path",
    "callable_type": "a function",
}
_RANGE_ERROR_TYPES = ("greater_than_equal", "less_than_equal", "too_short", "too_long")


def validate_value(value: Any, annotation: Any, name: str = "") -> Any:
    """Return `value` converted to the type `annotation`, or raise a `UserError` that cites `name`.

    This costs several microseconds for each value, so per-step code uses `validate_integer`.
    """
    try:
        return _get_adapter(annotation).validate_python(value, context=name)
    except ValidationError as error:
        raise UserError(format_validation_error(error, name)) from None


def validate_integer(value: Any, name: str, minimum: int, maximum: int) -> int:
    """Return `value` as an `int` from `minimum` to `maximum` inclusive."""
    integer = value if type(value) is int else validate_value(value, int, name)
    if not minimum <= integer <= maximum:
        raise UserError(f"{name} must be from {minimum:,} to {maximum:,}, not {integer}")
    return integer


def validate_fields(values: Mapping[str, Any], schema: type, name: str = "") -> dict[str, Any]:
    """Return `values` with the field names of `schema` as keys, and each value validated."""
    field_types = get_field_types(schema)
    key_description = f"key in {name}" if name else "option"
    fields = {}
    for raw_key, value in check_unique_keys(values, name).items():
        is_exact = raw_key in field_types
        key = raw_key if is_exact else match_choice(raw_key, field_types, key_description)
        fields[key] = validate_value(value, field_types[key], _join_names(name, key))
    return fields


def check_unique_keys(value: Any, name: str) -> Mapping[str, Any]:
    """Return `value` if it is a mapping in which no two keys normalize to the same name."""
    if not isinstance(value, Mapping):
        raise UserError(f"{name or 'the value'} must be a table of names and values, not {value!r}")
    previous_keys = set()
    for raw_key in value:
        key = normalize_name(str(raw_key))
        if key in previous_keys:
            prefix = f"{name}: " if name else ""
            raise UserError(f"{prefix}{key} is given twice")
        previous_keys.add(key)
    return value


@cache
def get_field_types(schema: Any) -> dict[str, Any]:
    """Return the annotation of each field of `schema`, with its constraints."""
    if issubclass(schema, BaseModel):
        return {name: field.rebuild_annotation() for name, field in schema.model_fields.items()}
    annotations = get_type_hints(schema, include_extras=True)
    fields = dataclasses.fields(schema)
    return {field.name: annotations[field.name] for field in fields if field.init}


def get_set_fields(options: Any) -> dict[str, Any]:
    """Return the fields of `options` that are not None; of a model, only those set explicitly."""
    values = _get_constructor_arguments(options)
    return {name: value for name, value in values.items() if value is not None}


def format_validation_error(error: ValidationError, name: str = "") -> str:
    """Return the first failure in `error` as one line. `name` is that of the validated value."""
    failure = error.errors()[0]
    cause = failure.get("ctx", {}).get("error")
    if isinstance(cause, UserError):
        return str(cause)
    keys = [part for part in failure["loc"] if isinstance(part, str)]
    subject = _join_names(name, *keys) or "the value"
    if isinstance(cause, _ConstraintError):
        return f"{subject} {cause}"
    if failure["type"] == "missing":
        return f"{subject} is missing"
    expected_value = _EXPECTED_VALUE_BY_ERROR_TYPE.get(failure["type"])
    if expected_value is None and failure["msg"].startswith("Input should be "):
        expected_value = failure["msg"].removeprefix("Input should be ")
    if expected_value is None:
        return f"{subject} is invalid: {cause or failure['msg']}"
    return f"{subject} must be {expected_value}, not {failure['input']!r}"


class _ConstraintError(ValueError):
    """An invalid value. The message omits the key, which pydantic reports separately."""


def _join_names(*names: str) -> str:
    return ".".join(name for name in names if name)


def _get_constructor_arguments(instance: Any) -> dict[str, Any]:
    names = list(get_field_types(type(instance)))
    if isinstance(instance, BaseModel):
        names = [name for name in names if name in instance.model_fields_set]
    return {name: getattr(instance, name) for name in names}


@lru_cache(maxsize=_ADAPTER_CACHE_SIZE)
def _get_adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(_add_validators(annotation), config=config)


def _add_validators(annotation: Any) -> Any:
    """Return `annotation` with the validators that implement this module's rules, at any depth."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        base_type, *metadata = arguments
        range_validator = WrapValidator(partial(_report_range, metadata))
        return Annotated[_add_validators(base_type), *metadata, range_validator]
    if origin is Literal and all(isinstance(choice, str) for choice in arguments):
        return Annotated[annotation, BeforeValidator(partial(_match_literal, arguments))]
    if origin in (Union, UnionType):
        union_type = reduce(operator.or_, map(_add_validators, arguments))
        member_types = [member for member in arguments if member is not NoneType]
        if len(member_types) == 1:
            return union_type
        return Annotated[union_type, WrapValidator(partial(_report_union, annotation))]
    if origin is tuple and arguments:
        tuple_type = GenericAlias(tuple, tuple(map(_add_validators, arguments)))
        length = None if arguments[-1] is ... else len(arguments)
        return Annotated[tuple_type, BeforeValidator(partial(_convert_to_tuple, length))]
    if origin in (dict, Mapping) and arguments:
        value_type = _add_validators(arguments[1])
        return Annotated[dict[str, value_type], BeforeValidator(_convert_to_dict)]
    if _is_schema(annotation):
        return Annotated[Any, PlainValidator(partial(_build_instance, annotation))]
    return _SCALAR_TYPES.get(annotation, annotation) if isinstance(annotation, type) else annotation


def _is_schema(annotation: Any) -> bool:
    if not isinstance(annotation, type):
        return False
    return dataclasses.is_dataclass(annotation) or issubclass(annotation, BaseModel)


# The validators below receive the name of the value as `info.context`.


def _build_instance(schema: Any, value: Any, info: ValidationInfo) -> Any:
    """Validate the provided fields only, so that an unused field never needs an adapter."""
    name = info.context or ""
    values = _get_constructor_arguments(value) if type(value) is schema else value
    fields = validate_fields(values, schema, name)
    if dataclasses.is_dataclass(schema):
        for field in dataclasses.fields(schema):
            is_required = field.default is field.default_factory is dataclasses.MISSING
            if field.init and is_required and field.name not in fields:
                raise UserError(f"{_join_names(name, field.name)} is missing")
    return schema(**fields)  # pyright: ignore[reportCallIssue]


def _match_literal(choices: tuple[str, ...], value: Any, info: ValidationInfo) -> str:
    return match_choice(value, choices, info.context or "value")


def _convert_to_tuple(length: int | None, value: Any, info: ValidationInfo) -> tuple[Any, ...]:
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    if length is not None and len(items) != length:
        raise UserError(f"{info.context} must be a list of {length}, not {value!r}")
    return items


def _convert_to_dict(value: Any, info: ValidationInfo) -> dict[str, Any]:
    return {str(key): item for key, item in check_unique_keys(value, info.context or "").items()}


def _report_range(metadata: list[Any], value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate `value`, and state both limits in a range error, where pydantic states one."""
    try:
        return validate(value)
    except ValidationError as error:
        failure = error.errors()[0]
        if failure["loc"] or failure["type"] not in _RANGE_ERROR_TYPES:
            raise
        minimum = _find_constraint(metadata, "ge")
        maximum = _find_constraint(metadata, "le")
        if minimum is not None and maximum is not None:
            raise _ConstraintError(
                f"must be from {minimum:,} to {maximum:,}, not {value}"
            ) from None
        max_length = _find_constraint(metadata, "max_length")
        if max_length is None:
            raise
        min_length = _find_constraint(metadata, "min_length") or 0
        length = len(value) if isinstance(value, list | tuple) else 1
        raise _ConstraintError(
            f"must have from {min_length:,} to {max_length:,} items, not {length}"
        ) from None


def _report_union(annotation: Any, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate `value`, and raise one error for the union, where pydantic has one per member."""
    try:
        return validate(value)
    except ValidationError:
        raise _ConstraintError(f"must be of type {annotation}, not {value!r}") from None


def _find_constraint(metadata: list[Any], name: str) -> float | None:
    """Return the value of the constraint `name`, such as "ge", from `Annotated` metadata."""
    for item in metadata:
        for constraint in item.metadata if isinstance(item, FieldInfo) else [item]:
            if hasattr(constraint, name):
                return getattr(constraint, name)
    return None


def _is_finite_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:  # an integer beyond the range of a float
        return False


def _convert_to_int(value: Any) -> Any:
    """Convert numpy integers and whole floats, which strict mode would refuse."""
    is_whole_number = _is_finite_number(value) and value == math.floor(value)
    return int(value) if is_whole_number else value


def _convert_to_float(value: Any) -> float:
    if not _is_finite_number(value):
        raise _ConstraintError(f"must be a finite number, not {value!r}")
    return float(value)


def _convert_path_to_string(value: Any) -> Any:
    return fspath(value) if isinstance(value, PathLike) else value


_SCALAR_TYPES: dict[type, Any] = {
    bool: Annotated[bool, Strict()],
    int: Annotated[int, Strict(), BeforeValidator(_convert_to_int)],
    float: Annotated[float, BeforeValidator(_convert_to_float)],
    str: Annotated[str, Strict(), BeforeValidator(_convert_path_to_string)],
    Path: Annotated[Path, BeforeValidator(_convert_path_to_string)],
}
