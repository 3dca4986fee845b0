"""Installs each baseline library in a separate virtual environment under .peers.

It needs Linux and Python 3.11. compare.py and in_ma_gym.py install a baseline on first use.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BASELINES_DIRECTORY = Path(__file__).parent.parent / ".peers"
INSTALLED_MARKER = "installed"
TORCH_REQUIREMENT = "torch==2.13.0"
BENCHMARKED_PUFFERLIB_ENVS = ("target", "school")


def get_process_environment(python: Path) -> dict[str, str]:
    """Return environment variables whose PATH has no nvcc, so that PufferLib uses its CPU code."""
    return os.environ | {"PATH": f"{python.parent}:/usr/bin:/bin"}


def run_pip(
    python: Path,
    arguments: str,
    *,
    working_directory: str | Path | None = None,
    is_failure_expected: bool = False,
    extra_environment: dict[str, str] | None = None,
) -> None:
    subprocess.run(
        [python, "-m", "pip", "--quiet", *arguments.split()],
        cwd=working_directory,
        env=get_process_environment(python) | (extra_environment or {}),
        check=not is_failure_expected,
        capture_output=is_failure_expected,
    )


def install_sb3(python: Path) -> None:
    run_pip(python, f"install {TORCH_REQUIREMENT} stable-baselines3==2.9.2")


def install_vmas(python: Path) -> None:
    run_pip(python, f"install {TORCH_REQUIREMENT} vmas==1.5.2")


def install_ma_gym(python: Path) -> None:
    # gym 0.20 builds only with these versions.
    run_pip(python, "install pip==23.2.1 setuptools==65.5.0 wheel==0.38.4")
    run_pip(python, "install --no-build-isolation gym==0.20.0 ma-gym==0.0.14 numpy<2")
    # in_ma_gym.py loads a Furball policy in this environment.
    run_pip(python, "install numpy<2 pydantic safetensors threadpoolctl")


def install_agilerl(python: Path) -> None:
    """Omit the dependencies that only AgileRL's cloud and offline features need."""
    run_pip(
        python,
        f"install {TORCH_REQUIREMENT} accelerate dill fastrand flatten-dict gymnasium h5py "
        "lazy-loader matplotlib pandas pettingzoo<1.27 pydantic pyyaml rich tabulate "
        "tensordict==0.13.0 termcolor tqdm peft wandb",
    )
    run_pip(python, "install --no-deps agilerl==2.58.0 agilerl-arena")


def install_card_libraries(python: Path) -> None:
    run_pip(python, f"install {TORCH_REQUIREMENT} douzero==1.1.0 GitPython open_spiel==2.0.2")


def install_jaxmarl(python: Path) -> None:
    # SMAX runs much faster on jax 0.4.30 than on the newest version.
    run_pip(
        python,
        "install jax==0.4.30 jaxlib==0.4.30 numpy<2 scipy<1.14 flax==0.8.5 chex==0.1.86 "
        "optax==0.2.3 orbax-checkpoint==0.5.23 safetensors matplotlib "
        "jaxtyping type_enforced==1.1.1",
    )
    run_pip(python, "install --no-deps jaxmarl==0.2.0")


def install_pufferlib(python: Path) -> None:
    """Build only the benchmarked envs, since setup.py downloads libraries for the others."""
    run_pip(python, f"install {TORCH_REQUIREMENT} numpy<2 setuptools wheel")
    run_pip(
        python,
        "install numpy<2 gym==0.23.0 gymnasium==0.29.1 pettingzoo==1.24.1 "
        "psutil rich rich_argparse pyro-ppl",
    )
    run_pip(python, "install --no-deps heavyball==1.7.2")
    with tempfile.TemporaryDirectory() as temporary_directory:
        # pip unpacks the source and then fails in setup.py; only the unpacked source is needed.
        run_pip(
            python,
            "download --no-deps --no-build-isolation --no-clean pufferlib==3.0.0",
            working_directory=temporary_directory,
            is_failure_expected=True,
            extra_environment={"TMPDIR": temporary_directory, "NO_OCEAN": "1"},
        )
        (source_directory,) = Path(temporary_directory).glob("pip-download-*/pufferlib*")
        for library in ("raylib-5.5_webassembly", "box2d-web", "box2d-linux-amd64"):
            (source_directory / library).mkdir(exist_ok=True)
        for binding_path in source_directory.glob("pufferlib/ocean/**/binding.c"):
            if binding_path.parent.name not in BENCHMARKED_PUFFERLIB_ENVS:
                binding_path.unlink()
        run_pip(
            python, "install --no-deps --no-build-isolation .", working_directory=source_directory
        )


INSTALLERS = {
    "sb3": install_sb3,
    "vmas": install_vmas,
    "ma_gym": install_ma_gym,
    "agilerl": install_agilerl,
    "cards": install_card_libraries,
    "jaxmarl": install_jaxmarl,
    "pufferlib": install_pufferlib,
}


def ensure_installed(system: str) -> Path:
    """Return the interpreter that has `system`, after installing it if necessary."""
    if system == "furball":
        return Path(sys.executable)
    venv_directory = BASELINES_DIRECTORY / system
    python = venv_directory / "bin" / "python"
    marker_path = venv_directory / INSTALLED_MARKER
    if not marker_path.exists():
        print(f"Installing {system} into {venv_directory}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", venv_directory], check=True)
        INSTALLERS[system](python)
        marker_path.touch()
    return python
