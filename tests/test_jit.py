import os
import subprocess
import sys

CALLER = """
import logging
from graphpert.jit import kernel
from inner import offset

@kernel
def shifted(value):
    return value + offset()

logging.basicConfig(level=logging.INFO)
print(shifted(1), shifted(0.5))
"""
INNER = "from graphpert.jit import kernel\n@kernel\ndef offset():\n    return {}\n"


def test_kernels_are_cached_by_signature_until_an_imported_kernel_changes(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "caller.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout.strip(), "Compiling" in done.stderr

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "inner.py").write_text(INNER.format(1))
    assert [run(), run()] == [("2 1.5", True), ("2 1.5", False)]
    assert len(list(tmp_path.rglob("*shifted*.nbi"))) == 2
    (tmp_path / "inner.py").write_text(INNER.format(20))
    assert run() == ("21 20.5", True)
