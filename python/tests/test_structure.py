import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "tslock"


def imports(source, modules):
    """The package's modules that `source` imports anywhere, even in a function or for types."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["tslock"] * node.level + [node.module] * bool(node.module)
            paths = [".".join([*base, alias.name]) for alias in node.names]
        else:
            continue
        for package, module, *_ in (f"{path}.".split(".") for path in paths):
            if package == "tslock":
                yield module if module in modules else "__init__"


def check_for_cycles(sources):
    graph = {name: set(imports(source, sources)) for name, source in sources.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_the_package_has_no_import_cycle():
    sources = {path.stem: path.read_text() for path in PACKAGE.glob("*.py*")}
    assert "_native" in sources
    check_for_cycles(sources)


@pytest.mark.parametrize(
    "back", ["from . import a", "def f():\n from .a import b", "import tslock", "from . import X"]
)
def test_a_cycle_would_be_found(back):
    with pytest.raises(graphlib.CycleError):
        check_for_cycles({"__init__": "from .a import X", "a": "from . import b", "b": back})
