"""A lock's name or a `once` key, made from the arguments of each call."""

import functools
import inspect
import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Template:
    """A name or a key for `locked` whose `str.format` fields are the function's parameters.

    @client.locked("bill", once=tslock.Template("{invoice}"))
    def bill(invoice: int, amount: int) -> None: ...
    """

    __module__ = "tslock"

    text: str


Text: TypeAlias = str | Template | Callable[..., str]


class _Formatter(string.Formatter):
    def convert_field(self, value: object, conversion: str | None) -> object:
        text = repr(value) if conversion in ("r", "a") else str(value)
        # An address differs between processes, and so may the order in a set or a dict.
        if not isinstance(value, str) and re.search(r" at 0x[0-9a-f]+|\{", text):
            raise TypeError(
                f"a {type(value).__name__} has no fixed text, so each process would take a "
                "different lock or key; put a string or a number in the template"
            )
        return super().convert_field(value, conversion)


def bind(argument: str, text: Text, function: Callable[..., object]) -> Callable[..., str]:
    """Gives what makes the name or the key from `function`'s arguments."""
    if isinstance(text, Template):
        return _bind_template(argument, text, inspect.signature(function))
    if callable(text):
        return functools.partial(_call, argument, text)
    for field in re.findall(r"\{\s*(\w+)[^{}]*\}", text):
        if field in inspect.signature(function).parameters:
            raise ValueError(
                f"{argument} is a plain string, so its {{{field}}} would be the same for every "
                f"call\n  hint: write tslock.Template({text!r})"
            )
    return lambda *_, **__: text


def _call(argument: str, make: Callable[..., object], /, *args: object, **kwargs: object) -> str:
    # As a key, `None` would mean a plain lock, and the work would be repeated.
    if not isinstance(text := make(*args, **kwargs), str):
        raise TypeError(f"{argument} must be a str, not {type(text).__name__}")
    return text


def _bind_template(
    argument: str, template: Template, signature: inspect.Signature
) -> Callable[..., str]:
    formatter = _Formatter()
    try:
        fields = [field for _, field, _, _ in formatter.parse(template.text) if field is not None]
    except (TypeError, ValueError) as error:
        raise type(error)(f"{argument} is not a valid template: {error}") from None
    for field in fields:
        if re.split(r"[.\[]", field)[0] not in signature.parameters:
            known = ", ".join(signature.parameters) or "none"
            raise ValueError(
                f"{argument} has the field {{{field:.80}}}, but the parameters are: {known}"
            )

    def fill(*args: object, **kwargs: object) -> str:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return formatter.vformat(template.text, (), bound.arguments)

    return fill
