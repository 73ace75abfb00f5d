import pytest
from support.machines import Server, until
from support.project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    assert not list(project.scratch.iterdir())


@pytest.fixture
def server(tmp_path, monkeypatch):
    with Server(tmp_path / "server").started() as server:
        monkeypatch.setenv("LOOPWRIGHT_SSH", server.command)
        yield server
        until(server.is_clean, 20)
