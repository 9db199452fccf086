import shutil
import subprocess
import sys

from support.command import ROOT


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT / "operator", source / "operator", ignore=shutil.ignore_patterns("*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "-t", site, *tmp_path.glob("*.whl")], check=True)

    def run(*command):
        return subprocess.check_output(command, env={"PYTHONPATH": site}, cwd=tmp_path, text=True)

    assert str(site) in run(sys.executable, "-c", "import trimtab.cycle as c; print(c.__file__)")
    assert "6 evictions" in run(site / "bin/trimtab", "plan", "-f", ROOT / "examples/scale-up.yaml")
