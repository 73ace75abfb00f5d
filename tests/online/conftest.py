from contextlib import ExitStack, closing

import pytest
from support.online import Process, Tuner, shared_library

from loopwright.online import endpoints


@pytest.fixture(autouse=True)
def no_tuner_from_outside(monkeypatch):
    for name in (endpoints.ADDRESS, endpoints.SECRET, "LOOPWRIGHT_HISTORY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return shared_library(tmp_path_factory.mktemp("library"))


@pytest.fixture
def process(library):
    return lambda *arguments, **options: Process(library, *arguments, **options)


@pytest.fixture
def listening(monkeypatch):
    with ExitStack() as stack:

        def listen(place=None):
            endpoint = stack.enter_context(place or endpoints.private_socket())
            for name, value in endpoint.environment.items():
                monkeypatch.setenv(name, value)
            return endpoint

        yield listen


@pytest.fixture
def tuner(listening):
    with ExitStack() as stack:
        yield lambda place=None, **settings: stack.enter_context(closing(Tuner(listening(place), **settings)))
