import io
import json
import shutil
import sys
from contextlib import chdir, redirect_stdout
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

import pytest

from furball.cli.main import main
from furball.core import evaluate
from furball.core.storage.run_directory import read_config
from furball.viewer.report.page import CURVE_TITLES

# Contains HTML and matplotlib math markup. Windows does not allow < or > in a file name.
MARKUP_RUN_NAME = "alert($1$)&" if sys.platform == "win32" else "<script>alert($1$)&"
EPISODE_COUNT = 4


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.links = []
        self.text = ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, text):
        self.text += text


class Report(NamedTuple):
    page: ParsedPage
    json_output: dict


@pytest.fixture(scope="module")
def two_run_report(short_run, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("report")), redirect_stdout(io.StringIO()) as stdout:
        for name in (MARKUP_RUN_NAME, "other"):
            shutil.copytree(short_run, f"runs/{name}")
        main(["report", MARKUP_RUN_NAME, "other", "--games", str(EPISODE_COUNT), "--json"])
        return Report(ParsedPage("report.html"), json.loads(stdout.getvalue()))


def create_untrained_run(short_run, run_directory):
    Path(run_directory).mkdir(parents=True)
    shutil.copy(short_run / "config.json", run_directory)


def test_markup_in_run_name_is_escaped(two_run_report):
    assert "script" not in two_run_report.page.tags
    assert two_run_report.page.text.count(MARKUP_RUN_NAME) >= 6  # in headings, tables and charts


def test_page_links_to_no_other_file(two_run_report):
    external_links = [
        link for link in two_run_report.page.links if not link.startswith(("#", "data:"))
    ]

    assert external_links == []


def test_page_has_chart_for_each_ppo_metric(two_run_report):
    assert two_run_report.page.tags.count("svg") >= 6
    for metric_name in ("entropy", "explained_variance", "approx_kl", "clip_fraction"):
        assert CURVE_TITLES[metric_name] in two_run_report.page.text


def test_page_has_animation_for_each_run(two_run_report):
    assert two_run_report.page.tags.count("img") == 2


def test_tournament_includes_baseline_policies(two_run_report):
    standings = two_run_report.json_output["tournament"]["standings"]

    assert len(standings) == 4  # the two runs, and the air game's two baselines


def test_results_equal_those_of_evaluate(two_run_report, short_run):
    options = read_config(short_run)["options"] | {"vary_aggression": False}

    expected = evaluate("air", short_run, games=EPISODE_COUNT, **options)

    actual = two_run_report.json_output["results"]["other"]["scenario"]
    assert actual["mean_return"] == expected["mean_return"]


def test_untrained_run_gets_page(short_run):
    create_untrained_run(short_run, "untrained")

    main(["report", "untrained"])

    assert "untrained was not evaluated" in ParsedPage("untrained/report.html").text


def test_runs_with_equal_names_are_labeled_by_parent_directory(short_run):
    create_untrained_run(short_run, "a/run")
    create_untrained_run(short_run, "b/run")

    main(["report", "a/run", "b/run", "--out", "both.html"])

    assert "a/run, b/run" in ParsedPage("both.html").text
