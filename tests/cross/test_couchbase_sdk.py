"""Each language beside Couchbase's Python SDK, which writes the documents as .NET does."""

import json
import sys
import time

import harness
import pytest

from . import holders


@pytest.fixture(scope="module")
def url():
    with harness.start("couchbase") as server:
        yield server.url


@pytest.fixture(scope="module")
def sdk(url):
    child = holders.Child([sys.executable, holders.ROOT / "tests/couchbase/sdk.py", url], url)
    yield lambda *call: json.loads(child.ask(json.dumps(call)) or child.ending({}))
    child.close()


def dotnet_document():
    return {"name": None, "holder": "dotnet", "requestedDateTime": time.time() * 1000}


@pytest.mark.parametrize("language", holders.LANGUAGES)
def test_a_lock_excludes_the_sdks_insert(everyone, sdk, language, name):
    holder, key = everyone[language], f"__lock_{name}"
    assert holder.take(name) == "won"
    assert sdk("insert", key, dotnet_document()) is False
    assert sdk("get", key)["holder"] == language
    assert holder.unlock() == "unbroken"
    assert sdk("insert", key, dotnet_document()) is True


@pytest.mark.parametrize("language", holders.LANGUAGES)
def test_the_sdks_insert_excludes_a_lock(everyone, sdk, language, name):
    holder, key = everyone[language], f"__lock_{name}"
    assert sdk("insert", key, dotnet_document()) is True
    assert holder.take(name) == "refused dotnet"
    assert sdk("remove", key) is True
    assert (holder.take(name), holder.unlock()) == ("won", "unbroken")
