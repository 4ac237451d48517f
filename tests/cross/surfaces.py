"""The names that each language declares, by subject, in Python's spelling."""

import dataclasses
import inspect
import re
import subprocess
from typing import get_args, get_type_hints

import tslock

from .holders import COMMAND, ROOT

RECORDS = (
    "Outcome",
    "Status",
    "Run",
    "Listing",
    "Health",
    "Description",
    "Pause",
    "DueState",
    "Event",
)


def read(*patterns):
    return "\n".join(path.read_text() for it in patterns for path in sorted(ROOT.glob(it)))


def snake(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def find(pattern, text):
    return {snake(name) for name in re.findall(pattern, text, re.MULTILINE)}


def block(opening, text, closing="^}"):
    """All that is between the two, wherever the first starts a line."""
    blocks = re.findall(rf"^{opening}(.*?){closing}", text, re.MULTILINE | re.DOTALL)
    assert blocks, f"nothing is declared as {opening!r}"
    return "\n".join(blocks)


def rust(client="Client", lock="Lock"):
    source = read("src/*.rs", "crates/rules/src/*.rs")

    def methods(kind):
        return find(
            r"^    pub (?:async )?fn (\w+)[^(]*\(\s*&?self", block(f"impl {kind} {{", source)
        )

    def calls(kind):
        table = block(rf"    impl (?:\w+, )?{kind},", read("src/calls/mod.rs"))
        return methods(kind) | find(r"^    fn (\w+)\(", table)

    def fields(kind):
        return find(r"^    pub (\w+):", block(rf"pub struct {kind}\b", source))

    def variants(kind):
        return find(r"^    (\w+),$", block(rf"pub enum {kind}\b", source))

    return {
        "client": calls(client),
        "lock": calls(lock),
        "options": find(
            r"^    (\w+)\(", block("options! {", read("crates/rules/src/options/table.rs"))
        ),
        "settings": methods("Builder") - {"connect", "connect_async", "memcache"},
        "check options": methods("CheckOptions"),
        "reasons": variants("Reason"),
        "results": variants("RunResult"),
        "states": variants("JobState"),
        "events": variants("EventKind"),
    } | {record: fields(record) for record in RECORDS}


def python(package=tslock):
    def members(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    return {
        "client": members(package.Client),
        "lock": members(package.Lock),
        "options": set(get_type_hints(tslock.Options)),
        "settings": set(inspect.signature(package.connect).parameters),
        "check options": set(inspect.signature(package.Client.check).parameters)
        - {"self", "names"},
        "reasons": set(get_args(tslock.Reason)),
        "results": set(get_args(get_type_hints(tslock.Run)["result"])),
        "states": set(get_args(get_type_hints(tslock.Health)["state"])),
        "events": set(get_args(tslock._records.EventKind)),
    } | {it: {field.name for field in dataclasses.fields(getattr(tslock, it))} for it in RECORDS}


def node():
    source = re.sub(
        r"/\*.*?\*/",
        "",
        read(*(f"node/types/{it}.d.ts" for it in ("index", "calls", "records"))),
        flags=re.DOTALL,
    )

    def members(kind):
        body = block(rf"export interface {kind}\b", source)
        return find(r"^  (?:readonly )?(\w+)[?:(<]", body)

    def words(kind):
        return find(r"'(\w+)'", block(f"export type {kind}", source, ";"))

    named = {"Status": "LockStatus", "Event": "LockEvent"}
    return {
        "client": members("Client") | members("ClientCalls"),
        "lock": members("Lock") | members("LockCalls"),
        "options": members("LockOptions") | members("TaskOptions"),
        "settings": members("ClientOptions")
        | find(r"(\w+)\?: string", block("export function connect", source, ";")),
        "check options": members("CheckOptions"),
        "reasons": words("SkipReason"),
        "results": words("RunResult"),
        "states": words("JobState"),
        "events": words("EventKind"),
        "Outcome": find(r"(\w+)\??:", block("export type Outcome", source, r"^\)")),
    } | {it: members(named.get(it, it)) for it in RECORDS if it != "Outcome"}


def c():
    source = read("include/tslock.h")
    structs = {
        name: body
        for body, name in re.findall(r"struct {\n(.*?)^} tslock_(\w+);", source, re.M | re.S)
    }

    def fields(kind):
        names = find(r"^    \w[^;]*?(\w+?)(?:_ms)?;", structs[kind]) - {"size", "user_data"}
        return {name for name in names if not name.endswith("_count")}

    def calls(handle):
        names = find(rf"\btslock_(?:lock_)?(\w+)\((?:const )?tslock_{handle} \*", source)
        return {name for name in names if not name.endswith("free")}

    def words(kind, field):
        comment = re.search(rf"((?:    ///.*\n)+).*\b{field};", structs[kind])[1]
        return find(r'"(\w+)"', comment)

    named = {"Status": "info", "Run": "run_record", "Pause": "pause_record"}
    return {
        "client": calls("client"),
        "lock": calls("lock"),
        "options": fields("options"),
        "settings": fields("client_options") | find(r"tslock_connect\(const char \*(\w+)", source),
        "check options": fields("check_options"),
        "reasons": find(r'^/// - "(\w+)"', source),
        "results": words("run_record", "result") | words("due_state", "state"),
        "states": words("health", "state"),
        "events": find(r"TSLOCK_EVENT_(\w+) =", source),
    } | {record: fields(named.get(record, snake(record))) for record in RECORDS}


def cpp():
    source = read("include/tslock/*.hpp")

    def methods(kind):
        public = block(rf"class (?:\[\[nodiscard]] )?{kind} {{", source, "^private:")
        return find(r"^    (?!static|/)\S[^(\n]*?[ &]([a-z_]+)\(", public)

    def fields(kind):
        opening = rf"(?:template <[\w ]*> )?struct {kind}\b[^;{{]*{{"
        return find(r"^    (?!using|/)\S+ (\w+)[ ;]", block(opening, source))

    return {
        "client": methods("Client"),
        "lock": methods("Lock"),
        "options": methods("Options") - {"wait_forever"},
        "settings": methods("Builder") - {"connect"},
        "check options": methods("CheckOptions"),
        "events": find(r"^    (\w+) =", block("enum class EventKind", source)),
    } | {record: fields(record) for record in RECORDS}


def command():
    def usage(*words):
        return subprocess.check_output([COMMAND, *words, "-h"], text=True)

    def flags(*words):
        return find(r"^ +(?:-\w, )?--([\w-]+)", usage(*words))

    return {
        "client": find(r"^  ([\w-]+)", block("Commands:\n", usage(), "^$")),
        "options": flags("run") - flags(),
        "settings": flags() - {"help", "version"},
        "check options": flags("check") - flags(),
    }
