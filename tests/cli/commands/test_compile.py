import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import run_command, run_json_command

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def ptx_result(tmp_path_factory):
    return run_json_command(f"compile --device cuda --out '{tmp_path_factory.mktemp('ptx')}'")


def find_ptxas():
    nvcc_path = shutil.which("nvcc")
    toolkit_directory = Path(nvcc_path).resolve().parent if nvcc_path else None
    return shutil.which("ptxas") or shutil.which("ptxas", path=toolkit_directory)


def test_every_simultaneous_game_compiles_for_cuda(ptx_result):
    assert ptx_result["games"] == ["air", "spread", "micro", "prey", "tag", "drones"]


def test_each_ptx_file_holds_one_self_contained_entry_point(ptx_result):
    sources = [Path(name).read_text(encoding="ascii") for name in ptx_result["files"]]

    assert [source.count(".entry ") for source in sources] == [1] * len(sources)
    assert not any(".extern" in source for source in sources)
    assert len(sources) > len(ptx_result["games"])


@pytest.mark.skipif(find_ptxas() is None, reason="no ptxas")
def test_ptxas_assembles_every_ptx_file(ptx_result):
    command = [find_ptxas(), "--gpu-name=sm_90", "--opt-level=0", "--output-file=kernel.cubin"]

    for name in ptx_result["files"]:
        result = subprocess.run([*command, name], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_command_after_compile_does_not_compile():
    run_command("compile prey")
    command = [sys.executable, "-m", "furball", "eval", "prey", "--policy", "champion"]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "Compiling" not in result.stderr
