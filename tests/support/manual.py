"""The manual's pages, and a way to run their examples."""

import re
import subprocess

from support.command import ROOT

PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


def with_examples(in_sandbox):
    """A page that names the sandbox shows what commands print there."""
    return [
        page
        for page, text in PAGES.items()
        if blocks(page, "console") and ("make sandbox" in text) == in_sandbox
    ]


def follow(page, folder, environment):
    """Runs the `console` blocks in turn. What follows `> FILE` is from stderr."""
    environment = environment | {"TRIMTAB_LOG_FORMAT": "text"}
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)
    for command, shown in steps:
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        printed = done.stderr if " > " in command else done.stdout
        story = f"$ {command}\n{done.stdout}{done.stderr}"
        # An answer of "no" has an exit status of its own, and the manual shows that answer.
        assert done.returncode == 0 or (shown and done.returncode in (1, 3)), story
        assert not shown or re.fullmatch(_pattern(shown), _unaligned(printed)), story
    return len(steps)


def _unaligned(text):
    """Columns are as wide as the pods' random names."""
    return re.sub(" +", " ", text)


def _pattern(shown):
    """`...` stands for any text in a line, and by itself for any lines."""
    lines = _unaligned(shown).splitlines(keepends=True)
    return "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("...")))
        for line in lines
    )
