import pytest
from support.launching import Build


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)
