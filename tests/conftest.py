import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Processes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `graphpert` in this process, in an empty folder. The result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from graphpert.cli.main import main

    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture(scope="session")
def toy_site(tmp_path_factory):
    """A folder in which the toy kind is installed, as pip would install it."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("toy_kind.py"), site)
    (info := site / "toy_kind-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-kind\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[graphpert.kinds]\ntoy = toy_kind:Toy\n")
    return site


@pytest.fixture
def with_toy(toy_site, tmp_path, monkeypatch):
    """An empty working folder, with the toy kind installed here and in child processes."""
    monkeypatch.syspath_prepend(toy_site)
    monkeypatch.setenv("PYTHONPATH", str(toy_site), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "computed.log")


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.stop()
