"""A profile's `[[rules]]`: what must be true of each row, or of each group of rows."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scanner.profile.hook import one_statement
from scanner.profile.sources import AnyCase, Source, entry_name
from scanner.profile.values import Condition, Name


def _expressions(value: object) -> list[object]:
    """A list, or one string with commas, as in a GROUP BY."""
    expressions: list[object] = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, str):
            expressions.append(item)
            continue
        start = 0
        for comma in _commas(item):
            expressions.append(item[start:comma].strip())
            start = comma + 1
        expressions.append(item[start:].strip())
    return expressions


def _commas(text: str) -> list[int]:
    """The offsets of those that are outside all parentheses and brackets."""
    depth, offsets = 0, []
    for token in one_statement(text):
        depth += (token.word == "[") - (token.word == "]")
        if token.word == "," and not depth:
            offsets.append(token.start)
    return offsets


def _together(value: object) -> list[object]:
    if not (expressions := _expressions(value)):
        raise ValueError("is empty: name a column, or remove it for a rule about one row")
    return expressions


def _named(value: object) -> object:
    """An expression that is given no name is its own."""
    if isinstance(value, dict):
        return value
    expressions = _expressions(value)
    if not all(isinstance(each, str) for each in expressions):
        raise ValueError('must be SQL, as in show.total = "sum(amount)" or show = ["starts_at"]')
    return {each: each for each in expressions}


def _action(value: str) -> str:
    if value not in ("report", "request"):
        raise ValueError(
            'must be "report" or "request", since a rule writes nothing. '
            "A value that a formula can give belongs in a [[derived]] entry"
        )
    return value


class Rule(Source):
    name: Name = ""
    together: Annotated[list[Condition], BeforeValidator(_together)] = Field(default_factory=list)
    require: Condition
    show: Annotated[dict[str, Condition], BeforeValidator(_named)] = Field(default_factory=dict)
    action: Annotated[Literal["report", "request"], BeforeValidator(_action), AnyCase] = "report"

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_table(cls, rule: object) -> object:
        return {"name": entry_name(rule), **rule} if isinstance(rule, dict) else rule

    @model_validator(mode="after")
    def _groups_need_no_key(self) -> Self:
        if self.together and self.key:
            raise ValueError("`together` takes the place of `key`: remove `key`")
        return self

    @property
    def label(self) -> str:
        return f"rules.{self.name}"


def writes_nothing(name: str) -> str:
    return f"{name} is a rule, which writes nothing"
