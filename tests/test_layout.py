"""Enforces the layers of docs/architecture.md, for imports inside functions too."""

import ast
import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ALLOWED_IMPORTS = {
    "kernels": {"torch"},
    "core": {"kernels", "torch"},
    "learner": {"core", "kernels", "torch", "ray"},
    "viewer": {"core", "pygame"},
    "adapters": {"core", "viewer"},
    "cli": {"adapters", "core", "kernels", "learner", "viewer"},
}
RESTRICTED_LIBRARIES = {"furball", "torch", "pygame", "ray"}
GAMES = {
    "kernels": "air doudizhu drones micro particles prey",
    "core": "air doudizhu drones external micro prey spread tag",
}
# From the lowest layer up. A part imports only its own layer and lower ones.
LAYERS = {
    "kernels": [
        "records cache jit lanes rng backend blocks actions feature_rows",
        "cpu",
        "cuda episodes",
        GAMES["kernels"],
    ],
    "core": [
        "common",
        "envs",
        "policies",
        "storage",
        "game",
        GAMES["core"],
        "registry policy_loader run_options",
        "evaluation tournament",
        "live profiling",
        "compilation",
        "__init__",
    ],
    "learner": [
        "config",
        "common",
        "networks",
        "league curriculum",
        "collection evaluation",
        "algorithms",
        "collector_factory",
        "on_policy_factory off_policy_factory",
        "distributed",
        "factory memory_estimate device_selection runner logger progress",
        "training",
        "sweep profiling __init__",
    ],
}
SOURCE_PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for package in ALLOWED_IMPORTS
    for path in (ROOT / package).rglob("*.py")
}


def resolve_module(name):
    """Return the source module that defines the dotted `name`, or its library if there is none."""
    for candidate in (name, name.rpartition(".")[0]):
        for module in (candidate, f"{candidate}.__init__"):
            if module in SOURCE_PATHS:
                return module
    return name.partition(".")[0]


def iterate_imported_names(module):
    for node in ast.walk(ast.parse(SOURCE_PATHS[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = module.split(".")[: -node.level] if node.level else []
            prefix = [*parent, node.module] if node.module else parent
            yield from (".".join([*prefix, alias.name]) for alias in node.names)


IMPORTS = {
    module: {resolve_module(name) for name in iterate_imported_names(module)} - {module}
    for module in SOURCE_PATHS
}


def list_imports(prefix):
    """Return (importer, imported) pairs, for the importers whose name starts with `prefix`."""
    pairs = [
        (module, imported)
        for module in IMPORTS
        if module.startswith(prefix)
        for imported in IMPORTS[module]
    ]
    assert pairs, f"no module starts with {prefix}"
    return pairs


def list_internal_imports(package):
    """Return (importer, imported) pairs within `package`, with the name of each one's part."""
    return [
        (module, imported, module.split(".")[1], imported.split(".")[1])
        for module, imported in list_imports(f"{package}.")
        if imported.startswith(f"{package}.")
    ]


@pytest.mark.parametrize("package", ALLOWED_IMPORTS)
def test_package_imports_only_its_dependencies(package):
    forbidden = (RESTRICTED_LIBRARIES | ALLOWED_IMPORTS.keys()) - ALLOWED_IMPORTS[package]

    violations = [
        (module, imported)
        for module, imported in list_imports(f"{package}.")
        if imported.partition(".")[0] in forbidden - {package}
    ]

    assert violations == []


@pytest.mark.parametrize("package", LAYERS)
def test_modules_import_no_higher_layer(package):
    levels = {part: level for level, layer in enumerate(LAYERS[package]) for part in layer.split()}

    violations = [
        (module, imported)
        for module, imported, part, imported_part in list_internal_imports(package)
        if levels[imported_part] > levels[part]
    ]

    assert violations == []


@pytest.mark.parametrize("package", GAMES)
def test_no_game_imports_another(package):
    games = GAMES[package].split()

    violations = [
        (module, imported)
        for module, imported, part, imported_part in list_internal_imports(package)
        if part in games and imported_part in games and part != imported_part
    ]

    assert violations == []


def test_only_dmc_imports_a_specific_game_in_the_learner():
    game_prefixes = tuple(f"core.{game}." for game in GAMES["core"].split())

    importers = {
        module
        for module, imported in list_imports("learner.")
        if imported.startswith(game_prefixes)
    }

    assert {module.rpartition(".")[0] for module in importers} == {"learner.algorithms.dmc"}


@pytest.mark.parametrize("part", ["common", "networks", "league", "collection", "algorithms"])
def test_learner_parts_do_not_look_up_games(part):
    importers = [
        module
        for module, imported in list_imports(f"learner.{part}.")
        if imported == "core.registry"
    ]

    assert importers == []


def test_only_gpu_support_imports_torch_below_the_learner():
    pairs = list_imports("kernels.") + list_imports("core.")

    importers = {module for module, imported in pairs if imported == "torch"}

    assert [
        module for module in importers if not re.search("cuda|device|compilation", module)
    ] == []


def test_only_the_distributed_package_imports_ray():
    importers = {module for module, imported in list_imports("") if imported == "ray"}

    assert {module.rpartition(".")[0] for module in importers} == {"learner.distributed"}


def test_imports_have_no_cycle():
    order = list(TopologicalSorter(IMPORTS).static_order())  # raises CycleError, with the cycle

    assert set(order) >= SOURCE_PATHS.keys()


def test_wheel_lists_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))

    expected = {"furball"} | {f"furball.{module.rpartition('.')[0]}" for module in SOURCE_PATHS}
    assert set(project["tool"]["setuptools"]["packages"]) == expected
