import os
import subprocess
import sys

import pytest

MODULE = """
from seqcrowd.execution.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is set as on Linux")
@pytest.mark.parametrize(("home", "second_run"), [("home", "42 1"), ("__pycache__/home", "42 0")])
def test_kernels_run_where_the_install_cannot_be_written(home, second_run, tmp_path):
    (tmp_path / "module.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()  # Unlike permissions, this stops root too.
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "module.py"]
    runs = [subprocess.check_output(command, env=env, text=True).strip() for _ in range(2)]
    assert runs == ["42 0", second_run]
