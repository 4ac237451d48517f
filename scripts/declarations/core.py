"""Reads the calls, records and words from the Rust source, as rustfmt lays it out."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "`make declarations` writes this file from the Rust source. Don't edit it."
# A parameter with this default may be left out, but may not be null.
NEVER_NULL = ".."

_DOC = r"((?: *///.*\n)+)(?: *#\[.*\n)*"
_RULES = "".join(path.read_text() for path in sorted(ROOT.glob("crates/rules/src/*.rs")))


@dataclass(frozen=True)
class Field:
    """A record's field or a call's parameter. Its type and its default are in Rust."""

    name: str
    type: str
    doc: str = ""
    default: str = ""

    @property
    def is_optional(self) -> bool:
        return bool(self.default or inside("Option", self.type))

    @property
    def given_type(self) -> str:
        return inside("Option", self.type) or self.type


@dataclass(frozen=True)
class Record:
    name: str
    doc: str
    fields: list[Field]


@dataclass(frozen=True)
class Words:
    """An enum, which is a string in the other languages."""

    name: str
    doc: str
    meanings: dict[str, str]


@dataclass(frozen=True)
class Call:
    name: str
    doc: str
    parameters: list[Field]
    # What Rust takes last, as one struct of options.
    settings: list[Field]
    reply: str


def inside(wrapper: str, rust_type: str) -> str | None:
    """`T`, if the type is `wrapper<T>`."""
    found = re.fullmatch(rf"{wrapper}<(.*)>", rust_type)
    return found[1] if found else None


def calls(owner: str) -> list[Call]:
    """Those of `Client` or of `Lock`."""
    table = (ROOT / "src/calls/mod.rs").read_text()
    [entries] = re.findall(rf"^    impl {owner},(.*?)^}}", table, re.M | re.S)
    found = re.findall(_DOC + r"    fn (\w+)\(([^)]*)\) -> (.*) {", entries)
    assert len(found) == entries.count("\n    fn "), f"one of {owner}'s calls has no doc comment"
    return [_call(*parts) for parts in found]


@functools.cache
def declarations() -> list[Record | Words]:
    """`Event`, each call's reply, and all that they are made of. Each comes after its parts."""
    found: dict[str, Record | Words] = {}

    def visit(rust_type: str) -> None:
        for name in re.findall(r"\w+", rust_type):
            if name not in found and (declared := _record(name) or _words(name)):
                for field in declared.fields if isinstance(declared, Record) else []:
                    visit(field.type)
                found[name] = declared

    for reply in ["Event", *(call.reply for call in calls("Client") + calls("Lock"))]:
        visit(reply)
    return list(found.values())


def reword(doc: str, failure: str, errors: dict[str, str]) -> str:
    """A doc comment with no links, which says in another language how a call fails."""
    doc = re.sub(r"\[(`\w+`)](\([\w:]+\))?", r"\1", doc)
    doc = re.sub(r"Fails with `(\w+)`", lambda it: f"{failure} `{errors[it[1]]}`", doc)
    words = {word for it in declarations() if isinstance(it, Words) for word in it.meanings}
    return re.sub(
        r"`([A-Z]\w+)`", lambda it: it[0].lower() if it[1].lower() in words else it[0], doc
    )


def _call(doc: str, name: str, parameters: str, reply: str) -> Call:
    found = re.findall(r"(\w+): ([^,=]*[^,=\s])(?: = ([^,]+))?", parameters)
    fields = [Field(name, type, default=default) for name, type, default in found]
    has_settings = fields and fields[-1].type.endswith("Options")
    settings = _setters(fields.pop().type.lstrip("&")) if has_settings else []
    return Call(name, _text(doc), fields, settings, reply)


def _setters(options: str) -> list[Field]:
    [methods] = re.findall(rf"^impl {options} {{(.*?)^}}", _RULES, re.M | re.S)
    found = re.findall(_DOC + r"    pub fn (\w+)\(self, \w+: (\w+)\)", methods)
    return [Field(name, f"Option<{type}>", _text(doc)) for doc, name, type in found]


def _record(name: str) -> Record | None:
    if not (found := re.search(_DOC + rf"pub struct {name} {{\n((?s:.*?))\n}}", _RULES)):
        return None
    parts = re.findall(_DOC + r"    pub (\w+): (.*),", found[2])
    fields = [Field(field, type, _text(doc)) for doc, field, type in parts]
    if name == "Health":
        # `with_is_healthy` in src/json.rs adds it.
        doc = "Whether the state is `ok`, `running` or `paused`."
        fields.insert(2, Field("is_healthy", "bool", doc))
    return Record(name, _text(found[1]), fields)


def _words(name: str) -> Words | None:
    if not (found := re.search(_DOC + rf"pub enum {name} {{\n((?s:.*?))\n}}", _RULES)):
        return None
    variants = re.findall(_DOC + r"    (\w+),", found[2])
    meanings = {re.sub(r"\B(?=[A-Z])", "_", word).lower(): _text(doc) for doc, word in variants}
    return Words(name, _text(found[1]), meanings)


def _text(comment: str) -> str:
    """Each paragraph is one line."""
    paragraphs = re.sub(r"(?m)^ */// ?", "", comment).split("\n\n")
    return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
