"""The manual's examples run, its links resolve, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import torch
from PIL import Image
from support.commands import run_command, run_failing_command, run_json_command
from support.format1 import FORMAT1_DIRECTORY

from furball.cli.main import COMMANDS, build_app
from furball.core import load_policy
from furball.core.storage.migrations import RENAMED_METRICS, RENAMED_SETTINGS
from furball.core.storage.replay import Replay

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
MANUAL_PAGES = sorted(DOCS.rglob("*.md"))
ALL_PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL_PAGES]
RELEASED_PAGES = sorted((FORMAT1_DIRECTORY / "manual").glob("*.md"))  # their Python blocks only
EXPORTED_IMAGE_SIZE = (1080, 1080)


def read_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def read_commands(page):
    """Return the arguments of each `furball` command in the shell blocks of `page`."""
    lines = "".join(read_blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("furball ")]
    return [command[1:] for command in commands if command[1:]]


def list_python_examples(pages):
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in pages
        for index, code in enumerate(read_blocks(page, "python"))
    ]


def run_python_example(code):
    """Run `code`, with its loops shortened and its training budget reduced to one small rollout."""
    code = re.sub(r"for _ in range\(\d+\)", "for _ in range(3)", code)
    exec(code.replace("steps=200_000", "steps=1, rollout=1024"), {})


def override_flags(arguments, flags):
    """Return the command line of `arguments` without --minutes, and with the values of `flags`."""
    removed_flags = "|".join(["--minutes", *flags.split()[::2]])
    return re.sub(rf"({removed_flags}) \S+", "", shlex.join(arguments)) + " " + flags


def list_anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def list_links(page):
    """Return the target file and the anchor, which may be empty, of each link."""
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in links]


@pytest.fixture
def scenario_files():
    """Write the example files of scenarios.md. Each TOML block starts with its file name."""
    page = DOCS / "scenarios.md"
    for text in read_blocks(page, "toml"):
        Path(text.splitlines()[0].removeprefix("# ")).write_text(text, encoding="utf-8")
    run_python_example(read_blocks(page, "python")[0])


@pytest.mark.parametrize("code", list_python_examples(ALL_PAGES))
def test_python_example_runs(code):
    run_python_example(code)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_example_runs():
    """Its block is fenced as `py`, which keeps it out of the examples that need no GPU."""
    (code,) = read_blocks(DOCS / "gpu.md", "py")

    run_python_example(code)


@pytest.mark.parametrize("code", list_python_examples(RELEASED_PAGES))
def test_python_example_of_the_first_release_still_runs(code):
    run_python_example(code)


@pytest.mark.parametrize(
    "page", [page for page in ALL_PAGES if read_commands(page)], ids=lambda page: page.stem
)
def test_commands_parse(page, monkeypatch):
    """This includes the commands that need a display, a cluster or a simulator."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("furball.core.registry._registered_games", {})

    for arguments in read_commands(page):
        app = build_app(arguments)
        function, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)

        assert function.__name__ == COMMANDS[arguments[0]].__name__


@pytest.mark.parametrize(
    "page_name",
    [
        "training",
        "maddpg",
        "dmc",
        "doudizhu",
        "drones",
        "evaluation",
        "external-envs",
        "results/air",
    ],
)
def test_commands_run_on_the_smallest_budget(page_name):
    for arguments in read_commands(DOCS / f"{page_name}.md"):
        if arguments[0] == "train":
            result = run_json_command(override_flags(arguments, "--steps 1 --rollout 1024"))
            assert load_policy(result["run"]).layout.game == arguments[1]
        elif arguments[0] == "eval":
            result = run_json_command(override_flags(arguments, "--games 2"))
            assert {row["games"] for row in result.get("stages", [result])} == {2}
        elif arguments[0] == "watch":
            run_command(override_flags(arguments, "--out last.png"))
            with Image.open("last.png") as image:
                assert image.size == EXPORTED_IMAGE_SIZE


def test_example_tournament_ranks_all_its_policies():
    arguments = next(
        command for command in read_commands(DOCS / "evaluation.md") if command[0] == "tournament"
    )

    result = run_json_command(override_flags(arguments, "--games 2"))

    assert sorted(result["policies"]) == sorted(arguments[2 : arguments.index("--games")])


@pytest.mark.usefixtures("scenario_files")
def test_example_scenario_trains():
    arguments = read_commands(DOCS / "scenarios.md")[0]

    result = run_json_command(override_flags(arguments, "--steps 1 --rollout 1024"))

    assert load_policy(result["run"]).layout.game == "air"


@pytest.mark.usefixtures("scenario_files")
def test_ace_wins_most_episodes_of_the_example_scenario():
    result = run_json_command(shlex.join(read_commands(DOCS / "scenarios.md")[1]))

    assert result["win_rate"] > 0.5


@pytest.mark.usefixtures("scenario_files")
@pytest.mark.parametrize("arguments", read_commands(DOCS / "scenarios.md")[2:], ids=" ".join)
def test_example_map_renders(arguments):
    run_command(shlex.join(arguments))

    with Image.open(arguments[-1]) as image:
        assert image.size == EXPORTED_IMAGE_SIZE


def test_example_replay_exports_all_its_frames_to_tacview():
    for arguments in read_commands(DOCS / "viewer.md"):
        if "--out" in arguments:
            run_command(shlex.join(arguments))

    time_stamps = re.findall(r"^#", Path("raid.acmi").read_text(encoding="utf-8"), re.MULTILINE)
    assert len(time_stamps) == len(Replay.load(Path("raid.replay")))


def test_example_sweep_file_selects_its_algorithm():
    Path("sweep.toml").write_text(read_blocks(DOCS / "sweeps.md", "toml")[0], encoding="utf-8")

    # The unused setting stops the sweep after the file is read, and before any trial starts.
    error = run_failing_command("sweep prey --config sweep.toml --rnn-hidden-size 8")

    assert "maddpg does not use rnn_hidden_size" in error


def test_generated_pages_are_current():
    expected_pages = runpy.run_path(str(DOCS / "generate_reference.py"))["build_pages"]()

    stale_pages = [
        path.name
        for path, text in expected_pages.items()
        if path.read_text(encoding="utf-8") != text
    ]

    assert stale_pages == [], "run python docs/generate_reference.py"


def test_links_resolve():
    broken_links = [
        (page.name, target.name, anchor)
        for page in ALL_PAGES
        for target, anchor in list_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]

    assert broken_links == []


def test_source_paths_in_the_manual_exist():
    directories = "adapters|benchmarks|cli|core|docs|kernels|learner|tests|viewer"
    pattern = rf"`(?:python )?((?:{directories})/[a-z_/.\d]+)[ `]"

    missing_paths = [
        (page.name, path)
        for page in ALL_PAGES
        for path in re.findall(pattern, page.read_text(encoding="utf-8"))
        if not (ROOT / path).exists()
    ]

    assert missing_paths == []


def test_readme_links_to_every_page():
    targets = {target for target, _ in list_links(ROOT / "README.md")}

    assert [page.name for page in MANUAL_PAGES if page.resolve() not in targets] == []


@pytest.mark.parametrize(
    ("kind", "renames"), [("setting", RENAMED_SETTINGS), ("metric", RENAMED_METRICS)]
)
def test_changelog_lists_every_rename(kind, renames):
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")

    rows = re.findall(rf"^\| {kind} \| `(\w+)` \| `(\w+)` \|$", changelog, re.MULTILINE)

    assert dict(rows) == renames
