"""The types of settings, each of which takes a value in the ways that people type it."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would accept it as 1 or 0
        raise ValueError("input should be a number")
    return value


def _whole_number(value: Any) -> Any:
    """Lets a count be typed as 1e6."""
    if isinstance(value, str) and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return _not_boolean(value)


def _split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _sides(value: Any) -> Any:
    """Lets one number stand for a square."""
    sides = _split_commas(value) if isinstance(value, str | list | tuple) else [value]
    return [*sides, *sides] if len(sides) == 1 else sides


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from error


def _as_json(value: Any) -> str:
    """A config must be hashable, so it holds tables as text, in one spelling."""
    try:
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    except TypeError as error:
        raise ValueError(str(error)) from error


def _kwargs(value: Any) -> str:
    if not isinstance(table := _parsed(value), dict):
        raise ValueError('input should be a table, such as {"is_slippery": false}')
    return _as_json(table)


def _wrappers(value: Any) -> str:
    is_names = isinstance(value, str) and not value.lstrip().startswith(("[", "{"))
    given = [name.strip() for name in value.split(",")] if is_names else _parsed(value)
    listed = given if isinstance(given, list) else [given]
    tables: list[Any] = [{each: {}} if isinstance(each, str) else each for each in listed]
    for table in tables:
        if not isinstance(table, dict) or [*map(type, table.values())] != [dict]:
            raise ValueError("each wrapper should be a name, or a table {NAME: {ARGUMENTS}}")
    return _as_json(tables)


def built_in_or_own(*names: str) -> Any:
    """Returns a field that takes a built-in name, or the user's own code as MODULE:NAME."""
    own = r"[\w.]+:\w+"
    return Field(pattern=f"^({'|'.join([*names, own])})$", examples=[*names, "MODULE:NAME"])


Kwargs = Annotated[str, BeforeValidator(_kwargs)]
Wrappers = Annotated[str, BeforeValidator(_wrappers)]
Whole = Annotated[int, BeforeValidator(_whole_number)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Side = Annotated[Whole, Field(ge=12, le=256)]
Sides = Annotated[tuple[Side, Side], BeforeValidator(_sides)]
Rectangle = Annotated[tuple[Whole, Whole, Whole, Whole], BeforeValidator(_split_commas)]
Count = Annotated[Whole, Field(ge=0, le=2**53)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Reward = Annotated[Real, Field(ge=-1e9, le=1e9)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
