import os
import shutil
from pathlib import Path

import pytest

from tests.engine.support import Processes


@pytest.fixture(scope="session")
def toy_site(tmp_path_factory):
    """A folder in which the toy kind is installed, as pip would install it."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("toy_kind.py"), site)
    (info := site / "toy_kind-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-kind\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[graphpert.kinds]\ntoy = toy_kind:Toy\n")
    return site


@pytest.fixture(autouse=True)
def _with_toy_in_an_empty_folder(toy_site, tmp_path, monkeypatch):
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
