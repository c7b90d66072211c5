from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from .cli_support import Shell

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=3000)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real pools and data sets beside the checkout, where there is one."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "cases").is_dir():
        pytest.skip("no real data beside the checkout")
    return folder


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """The commands, run in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)
