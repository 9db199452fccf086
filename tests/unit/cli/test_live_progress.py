"""The display of a run's progress, on a pseudo-terminal."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import ROOT
from support.terminal import on_terminal

PROGRAM = sys.executable, Path(__file__).with_name("watched_run.py")
ENV = {"PYTHONPATH": os.pathsep.join(str(ROOT / each) for each in ("operator", "tests"))}
AS_TYPED = r"[/bold] [red]x :smile: \x1b[2J"


@pytest.fixture(scope="module")
def watched():
    return on_terminal(*PROGRAM, "table", "", env=ENV)


def test_it_counts_the_moves_and_says_what_they_wait_for(watched):
    assert "0 done, 1 in flight, 1 waiting" in watched.ever_shown
    assert "waits for: its replacement to be Ready" in watched.ever_shown
    assert re.search(r"1 done, .* about \d+ s left", watched.ever_shown)


def test_text_from_the_cluster_is_neither_markup_nor_escape_codes(watched):
    assert f"waits for: {AS_TYPED}" in watched.ever_shown
    assert "\x1b[2J" not in watched.written


def test_the_screen_ends_as_if_there_had_been_no_display(watched):
    plain = on_terminal(*PROGRAM, "table", "", env=ENV | {"TERM": "dumb"})

    assert "in flight" not in plain.written
    assert list(filter(None, watched.screen)) == list(filter(None, plain.screen))
    assert f"warning: midway {AS_TYPED}" in watched.screen
    assert any(line.startswith("Completed: 2 evictions of 2 planned") for line in watched.screen)


def test_an_error_takes_the_display_away():
    screen = on_terminal(*PROGRAM, "table", "error", env=ENV).screen

    assert "error: it broke" in screen
    assert "in flight" not in "".join(screen)


def test_a_terminal_that_hangs_up_does_not_break_the_run_off():
    assert on_terminal(*PROGRAM, "table", "hang-up", env=ENV, hang_up_at=b"in flight").status == 0


def test_json_output_does_not_load_the_display():
    assert on_terminal(*PROGRAM, "json", "", env=ENV).screen[-1] == "rich is loaded: False"


def test_a_pipe_does_not_load_the_display():
    done = subprocess.run([*PROGRAM, "table", ""], env=ENV, capture_output=True, text=True)

    assert done.stdout.endswith("rich is loaded: False\n")
