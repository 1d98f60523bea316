"""Each page's commands are run in order, and print what the page shows."""

import re
import shlex

import pytest
from page import FENCED, Command, steps
from reader import ROOT, Reader, pattern

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# These build or install something, which the rest of .ci/run does. The Rust tests parse psigw's own commands.
BUILDS = re.compile(r"(\w+=\S+ |taskset -c 1 )*(cargo (?!run)|export PATH|pip |npm |npx |mvn |rustup )")
SCRIPTS = re.compile(r"(packages|benches|\.ci)/")
# The Rust tests start a PostgreSQL server for these.
NEEDS_A_DATABASE = "postgres://"

# What a page takes for granted.
BEFORE = {
    "protocol.md": ["psigw serve --store memory"],
    "stores.md": ["psigw serve"],
    "services.md": [
        "psigw serve --store memory",
        f"cp {ROOT}/tests/fixtures/orders/* {ROOT}/tests/fixtures/rest/* {ROOT}/tests/fixtures/exports/* .",
    ],
}


def name_of(page):
    return page.name


def commands_of(page):
    return [step.line for step in steps(page.read_text()) if isinstance(step, Command)]


def is_run(step):
    if not isinstance(step, Command):
        return True
    return not (BUILDS.match(step.line) or SCRIPTS.match(step.line) or NEEDS_A_DATABASE in step.line)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=name_of)
def test_a_page_can_be_followed(page, tmp_path):
    preparation = [Command(line) for line in BEFORE.get(page.name, [])]
    with Reader(tmp_path) as reader:
        for step in [*preparation, *filter(is_run, steps(page.read_text()))]:
            reader.follow(step)


@pytest.mark.parametrize("line", [line for page in PAGES for line in commands_of(page) if SCRIPTS.match(line)])
def test_a_script_that_builds_or_measures_has_the_flags_shown(line):
    script, *arguments = shlex.split(line, comments=True)
    source = (ROOT / script).read_text()
    assert [flag for flag in arguments if flag.startswith("--") and f'"{flag}"' not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_of_a_page_is_overlooked(page):
    markdown = page.read_text()
    assert len(FENCED.findall(markdown)) * 2 == markdown.count("```")


def test_other_words_are_not_taken_for_what_is_shown():
    shown = pattern("Done at 2026-03-25T14:00:02Z\n...\n3 items\n", has_measurements=False)
    assert shown.fullmatch("Done at 2027-01-01T00:00:00Z and so on 3 items")
    assert not shown.fullmatch("Error at 2027-01-01T00:00:00Z and so on 3 items")
    assert not shown.fullmatch("Done at 2027-01-01T00:00:00Z and so on 4 items")
