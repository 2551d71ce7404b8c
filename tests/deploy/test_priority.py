import os
import subprocess
import sys

import pytest

from tests.e2e.harness import require_linux


@pytest.mark.parametrize("start", [0, 15])
def test_giving_way_never_takes_priority_back(start):
    require_linux()
    script = f"import os, deploy.runtime.process as p; os.nice({start}); p.lower_priority()"
    shown = subprocess.check_output([sys.executable, "-c", f"{script}; print(os.nice(0))"])
    assert int(shown) == min(19, max(10, os.nice(0) + start))
