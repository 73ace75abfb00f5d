import pytest
from support.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    yield project
    assert not list(project.scratch.iterdir())
