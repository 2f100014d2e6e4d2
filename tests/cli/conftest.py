import pytest


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """Run the test in an empty folder, so that commands take relative paths as users' do."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
