import os
import subprocess
import sys

import pytest

from drapnet.files.parallel import MOST_CORES


@pytest.mark.parametrize(("asked", "cores"), [(1, 1), (3, 3), (64, MOST_CORES)])
def test_the_environment_chooses_the_cores_up_to_a_limit(asked, cores):
    code = "from drapnet.files.parallel import CORES; print(CORES)"
    env = os.environ | {"OMP_NUM_THREADS": str(asked)}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=env)) == cores
