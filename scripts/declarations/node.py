"""Node's types and methods. The formatter lays them out."""

import re
import textwrap

import core
from core import NEVER_NULL, NOTICE, Call, Field, Record, Words, inside

TYPES = {
    "()": "void",
    "&[&str]": "readonly string[]",
    "&str": "string",
    "String": "string",
    "bool": "boolean",
    "u32": "number",
    "u64": "number",
    "SystemTime": "Date",
    # The plain names are too general here, or are the platform's.
    "Event": "LockEvent",
    "Reason": "SkipReason",
    "Status": "LockStatus",
}
READERS = {"&str": "input.text", "&[&str]": "input.texts", "Duration": "input.duration"}
ERRORS = {"Lost": "LockLostError", "Unavailable": "LockUnavailableError"}
OWNERS = ("Client", "Lock")


def records() -> str:
    """The types that users can import."""
    parts = [
        f"// What calls take and give.\n// {NOTICE}",
        _comment("Milliseconds, or text such as `'500ms'`, `'30s'`, `'1h30m'`, `'2d'` or `'PT5M'`.")
        + "export type Duration = number | string;",
    ]
    parts += [_record(it) if isinstance(it, Record) else _words(it) for it in core.declarations()]
    parts += [_settings(call) for owner in OWNERS for call in core.calls(owner) if call.settings]
    return "\n\n".join(parts)


def call_types() -> str:
    interfaces = "\n\n".join(
        f"export interface {owner}Calls {{\n"
        + "\n\n".join(map(_signature, core.calls(owner)))
        + "}"
        for owner in OWNERS
    )
    exported = re.findall(r"^export \w+ (\w+)", records(), re.M)
    used = sorted(it for it in exported if re.search(rf"[ <]{it}[ |>[,);]", interfaces))
    return (
        f"// The calls that neither take a lock nor give one back.\n// {NOTICE}\n\n"
        f"import type {{ {', '.join(used)} }} from './records.js';\n\n{interfaces}"
    )


def calls() -> str:
    head = f"""\
        // The calls that neither take a lock nor give one back.
        // {NOTICE}

        const input = require('./input.js');

        /** @import * as api from 'tslock' */
        /** @typedef {{(request: unknown[]) => Promise<any>}} Ask */
    """
    exports = f"module.exports = {{ {', '.join(f'{owner}Calls' for owner in OWNERS)} }};"
    return "\n\n".join([textwrap.dedent(head), *map(_class, OWNERS), exports])


def _words(words: Words) -> str:
    meanings = [f"- `'{word}'`: {meaning}" for word, meaning in words.meanings.items()]
    union = " | ".join([*map(repr, words.meanings), "(string & {})"])
    return (
        _comment("\n".join([words.doc, *meanings])) + f"export type {_type(words.name)} = {union};"
    )


def _record(record: Record) -> str:
    lines = [f"{_comment(record.doc)}export interface {_type(record.name)} {{"]
    for field in record.fields:
        name, given = _camel(field.name), _type(field.given_type).replace("Duration", "number")
        doc = _comment(field.doc + " In milliseconds." * ("Duration" in field.type))
        # An event has only the fields that apply to its kind.
        if field.is_optional and record.name == "Event":
            lines.append(f"{doc}{name}?: {given};")
        else:
            lines.append(f"{doc}{name}: {given}{' | undefined' * field.is_optional};")
    return "\n".join([*lines, "}"])


def _settings(call: Call) -> str:
    fields = [f"{_comment(it.doc)}{_property(it)};" for it in call.settings]
    return "\n".join([f"export interface {_settings_name(call)} {{", *fields, "}"])


def _settings_name(call: Call) -> str:
    return _camel(f"_{call.name}_options")


def _split(call: Call) -> tuple[list[Field], list[Field]]:
    """The first parameter and the required ones go by position, and the rest in an object."""
    named = [it for it in call.parameters[1:] if it.is_optional]
    return [it for it in call.parameters if it not in named], named


def _signature(call: Call) -> str:
    positional, named = _split(call)
    parameters = [
        f"{_camel(it.name)}{'?' * it.is_optional}: {_type(it.given_type)}" for it in positional
    ]
    options = "{ " + "; ".join(map(_property, named)) + " }"
    if any(it.default == NEVER_NULL for it in named):
        parameters.append(f"...options: [] | [{options}]")
    elif named or call.settings:
        parameters.append(f"options?: {_settings_name(call) if call.settings else options}")
    reply = f"{_type(it)} | null" if (it := inside("Option", call.reply)) else _type(call.reply)
    doc = call.doc.replace("`None`", "`null`") if reply.endswith("null") else call.doc
    for field in call.parameters:
        if field.default not in ("", '""', NEVER_NULL):
            doc += f" The default `{field.name}` is `{field.default}`."
    return f"{_comment(doc)}{_camel(call.name)}({', '.join(parameters)}): Promise<{reply}>;"


def _property(field: Field) -> str:
    name, given = _camel(field.name), _type(field.given_type)
    return f"{name}: {given}" if field.default == NEVER_NULL else f"{name}?: {given} | undefined"


def _class(owner: str) -> str:
    methods = [
        f"/** @type {{api.{owner}[{_camel(call.name)!r}]}} */\n{_method(call)}"
        for call in core.calls(owner)
    ]
    constructor = "/** @param {Ask} ask */\nconstructor(ask) { this.#ask = ask; }"
    return "\n\n".join([f"class {owner}Calls {{\n#ask;", constructor, *methods]) + "}"


def _method(call: Call) -> str:
    positional, named = _split(call)
    parameters, lines = [_camel(it.name) for it in positional], []
    keys = [_camel(it.name) for it in named + call.settings]
    if any(it.default == NEVER_NULL for it in named):
        parameters.append("...rest")
        lines.append("const [options] = rest;")
        lines.append(f"if (rest.length > 0) input.checkKeys('options', options, {keys});")
    elif keys:
        parameters.append("options")
        lines.append(f"input.checkKeys('options', options ?? {{}}, {keys});")
    values = [_value(it, "") for it in positional] + [_value(it, "options?.") for it in named]
    if call.settings:
        values.append(
            "{" + ", ".join(f"{it.name}: {_value(it, 'options?.')}" for it in call.settings) + "}"
        )
    request = ", ".join([repr(call.name), *values])
    lines.append("return " * (call.reply != "()") + f"await this.#ask([{request}]);")
    return "\n".join([f"async {_camel(call.name)}({', '.join(parameters)}) {{", *lines, "}"])


def _value(field: Field, source: str) -> str:
    name, reader = _camel(field.name), READERS[field.given_type]
    if field.default == NEVER_NULL:
        return f"options && {reader}({name!r}, options.{name})"
    if field.default:
        return f"{reader}({name!r}, {source}{name} ?? {field.default})"
    if field.is_optional:
        return f"input.optional({reader}, {name!r}, {source}{name})"
    return f"{reader}({name!r}, {name})"


def _type(rust_type: str) -> str:
    inner = inside("Vec", rust_type)
    return f"{_type(inner)}[]" if inner else TYPES.get(rust_type, rust_type)


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda it: it[1].upper(), name)


def _comment(doc: str) -> str:
    doc = core.reword(doc, "Rejects with", ERRORS).replace("`None`", "`undefined`")
    doc = re.sub(r"`\w+`", lambda it: _camel(it[0]), doc)
    if len(doc) <= 91 and "\n" not in doc:
        return f"/** {doc} */\n"
    lines: list[str] = []
    for paragraph in doc.splitlines():
        is_item = paragraph.startswith("- ")
        lines += [""] * (bool(lines) and not is_item)
        lines += textwrap.wrap(paragraph, 95, subsequent_indent="  " * is_item)
    return "/**\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */\n"
