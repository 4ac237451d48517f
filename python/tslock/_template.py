"""A lock's name, made from the arguments of each call."""

import inspect
import re
import string
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Template:
    """A name for `locked` whose `str.format` fields are the function's parameters.

        @client.locked(tslock.Template("invoice:{customer_id}"))
        def bill(customer_id: int, amount: int) -> None: ...

    A plain string is never a template, whatever braces it has.
    """

    __module__ = "tslock"

    text: str


class _Formatter(string.Formatter):
    def convert_field(self, value: object, conversion: str | None) -> object:
        text = repr(value) if conversion in ("r", "a") else str(value)
        # An address differs between processes, and so may the order in a set or a dict.
        if not isinstance(value, str) and re.search(r" at 0x[0-9a-f]+|\{", text):
            raise TypeError(
                f"name: a {type(value).__name__} has no fixed text, so each process would take a "
                "different lock; put a string or a number in the template"
            )
        return super().convert_field(value, conversion)


def bind(template: Template, function: Callable[..., object]) -> Callable[..., str]:
    """Gives what makes the name from `function`'s arguments, and refuses a field that it lacks."""
    signature, formatter = inspect.signature(function), _Formatter()
    try:
        fields = [field for _, field, _, _ in formatter.parse(template.text) if field is not None]
    except (TypeError, ValueError) as error:
        raise type(error)(f"name is not a valid template: {error}") from None
    for field in fields:
        if re.split(r"[.\[]", field)[0] not in signature.parameters:
            known = ", ".join(signature.parameters) or "none"
            raise ValueError(f"name has the field {{{field:.80}}}, but the parameters are: {known}")

    def fill(*args: object, **kwargs: object) -> str:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return formatter.vformat(template.text, (), bound.arguments)

    return fill
