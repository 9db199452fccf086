import os
import shutil
import subprocess
import sys

import click
import pytest

from support.command import ROOT, TRIMTAB
from support.live.binaries import installed
from trimtab.cli.main import trimtab

PIP = [sys.executable, "-m", "pip", "--quiet"]


def wheel(source):
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", source.parent, source], check=True)
    return next(source.parent.glob("*.whl"))


def git_url(source):
    """It lacks whatever .gitignore leaves out."""
    environment = {"PATH": os.environ["PATH"], "EMAIL": "tests@example.com"}
    for step in ("init", "add --all", "-c user.name=tests commit --message=all"):
        subprocess.run(["git", *step.split()], cwd=source, env=environment, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [pytest.param(wheel, marks=pytest.mark.slow), git_url])
def test_installed_outside_the_checkout_it_plans_the_example_and_writes_the_page(package, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT / "operator", source / "operator", ignore=shutil.ignore_patterns("*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    subprocess.run([*PIP, "install", "--no-deps", "-t", site, package(source)], check=True)
    shutil.rmtree(source)

    def run(*command):
        return subprocess.check_output(command, env={"PYTHONPATH": site}, cwd=tmp_path, text=True)

    plan = site / "bin/trimtab", "plan", "-f", ROOT / "examples/scale-up.yaml"
    assert str(site) in run(sys.executable, "-c", "import trimtab.cycle as c; print(c.__file__)")
    assert "6 evictions" in run(*plan)
    page = run(*plan, "-o", "html")
    assert page.startswith("<!doctype html>")
    assert "6 evictions" in page
    assert files_in(site / "trimtab") == files_in(ROOT / "operator/trimtab")


def files_in(package):
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in files}


def shell(line, tmp_path):
    path = f"{TRIMTAB.parent}:{installed()}:{os.environ['PATH']}"
    environment = {"PATH": path, "KUBECONFIG": "/nonexistent", "HOME": tmp_path}
    return subprocess.check_output(["bash", "-c", line], env=environment, cwd=ROOT, text=True)


def test_kubectl_finds_the_plugin_and_its_completions(tmp_path):
    assert "6 evictions" in shell("kubectl trimtab plan -f examples/scale-up.yaml", tmp_path)
    assert "Usage: kubectl trimtab plan" in shell("kubectl trimtab plan --help", tmp_path)
    assert shell("kubectl __complete trimtab plan -o h", tmp_path) == "html\n:4\n"


def test_bash_completes_commands(tmp_path):
    typed = "COMP_WORDS=(trimtab expl); COMP_CWORD=1; _trimtab_completion trimtab"

    assert (
        shell(f'eval "$(trimtab completion bash)"; {typed}; echo $COMPREPLY', tmp_path)
        == "explain\n"
    )


def test_every_command_has_examples_and_is_in_the_manual():
    context, manual = click.Context(trimtab), (ROOT / "docs/reference/commands.md").read_text()

    for name in trimtab.list_commands(context):
        assert f"trimtab {name}" in trimtab.get_command(context, name).epilog
        assert f"`trimtab {name}" in manual
