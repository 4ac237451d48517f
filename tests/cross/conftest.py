import contextlib
import uuid

import harness
import pytest

from . import holders

STORES = ["memcached", "couchbase", "redis", "postgres", "mysql", "etcd", "file"]


@pytest.fixture(scope="module", params=STORES)
def url(request, tmp_path_factory):
    if request.param == "file":
        yield tmp_path_factory.mktemp("locks").as_uri()
    else:
        with harness.start(request.param) as server:
            yield server.url


@pytest.fixture(scope="module")
def everyone(url):
    """A holder for each language, under that language's name."""
    with contextlib.ExitStack() as stack:
        yield {
            language: stack.enter_context(holders.start(language, url))
            for language in holders.LANGUAGES
        }


@pytest.fixture
def name():
    return f"tâche-{uuid.uuid4()}"
