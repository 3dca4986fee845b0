import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from furball.core import UserError, load_policy


def test_a_trained_policy_acts_with_numpy_alone(short_run):
    code = (
        "import sys, numpy\n"
        "sys.modules.update(torch=None, numba=None, pygame=None, cffi=None)\n"
        "from furball.core import load_policy\n"
        f"print(load_policy({str(short_run)!r}).act(numpy.zeros((3, 2, 115))).shape)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")
    assert output == "(3, 2, 6)\n"  # air has 115 features and 6 heads


@pytest.mark.parametrize("name", ["mine", "runs/mine", Path("runs/mine/policy.safetensors")])
def test_a_policy_is_found_by_run_name_directory_or_file(short_run, name):
    shutil.copytree(short_run, "runs/mine")
    np.testing.assert_equal(load_policy(name).arrays, load_policy(short_run).arrays)


@pytest.mark.parametrize(
    ("name", "message"),
    [("air/acee", "did you mean 'air/ace'"), ("empty", "holds no"), ("a.pt", "no file")],
)
def test_an_unknown_policy_is_refused(name, message):
    Path("empty").mkdir()
    with pytest.raises(UserError, match=message):
        load_policy(name)
