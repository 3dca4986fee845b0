"""Requires that the GPU's one-lane code and the CPU's vector code compute the same bits."""

import json

import pytest
from support.child_python import CHECKED_BUILD, run_python
from support.device_envs import CASES

PROGRAM = """
import json
from support.device_envs import CASES, find_first_difference
print(json.dumps({name: find_first_difference(name) for name in CASES}))
"""


@pytest.mark.timeout(900)
def test_trajectories_are_bit_identical_in_every_game():
    first_differences = json.loads(run_python(PROGRAM, **CHECKED_BUILD).stdout)

    assert first_differences == dict.fromkeys(CASES)
