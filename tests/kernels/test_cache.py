import os
import subprocess
import sys

import pytest

from furball.kernels import cache

# Compiles one entry point for the dtype in argv, and prints the root of a sum tree of 1 and 2.
PROGRAM = """
import sys
import numpy as np
from furball.kernels.cpu.sum_tree import set_leaves
tree = np.zeros(4, sys.argv[1])
set_leaves(tree, np.arange(2), np.array([1, 2], sys.argv[1]))
print(int(tree[1]))
"""


def start_program(cache_directory, dtype="f8"):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PROGRAM, dtype], env=environment, **pipes)


def test_unwritable_cache_only_costs_a_compilation(tmp_path):
    (tmp_path / "file").touch()

    output, errors = start_program(tmp_path / "file" / "cache").communicate()

    assert output == "3\n"
    assert "Set NUMBA_CACHE_DIR" in errors


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_damaged_cache_file_is_replaced(tmp_path, pattern):
    start_program(tmp_path).communicate()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])

    assert start_program(tmp_path).communicate()[0] == "3\n"
    assert start_program(tmp_path).communicate() == ("3\n", "")  # no notice of compiling


def test_concurrent_processes_keep_each_others_signatures(tmp_path):
    dtypes = ["f4", "f8", "i8"]
    for process in [start_program(tmp_path, dtype) for dtype in dtypes]:
        process.communicate()

    results = [start_program(tmp_path, dtype).communicate() for dtype in dtypes]

    assert results == [("3\n", "")] * len(dtypes)


def test_editing_one_game_keeps_another_games_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SOURCE_DIRECTORY", tmp_path)
    source_path = tmp_path / "air" / "rules.py"
    source_path.parent.mkdir()
    get_directory = cache.get_cache_directory.__wrapped__

    def list_directories(source):
        source_path.write_text(source, encoding="utf-8")
        return [get_directory(f"furball.kernels.{game}.rules") for game in ("air", "prey")]

    air_before, prey_before = list_directories("SPEED = 1")
    air_after, prey_after = list_directories("SPEED = 2")

    assert air_after != air_before
    assert prey_after == prey_before
