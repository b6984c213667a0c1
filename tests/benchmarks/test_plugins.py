"""A package from outside, installed by pip. Its code is the manual's example."""

import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import volsel
from tests.manual.pages import snippet
from volsel.cli.main import app

BUILT_IN = ["busi", "gaussian-mixture", "mnist-fashion", "regime-switching", "svhn"]
BROKEN = {
    "raises": ("raise RuntimeError('no licence')", "no licence"),
    "exits": ("print('bye'); raise SystemExit(0)", "SystemExit"),
    "no-class": ("Plugin = 3", "no subclass"),
    "no-draw": ("from volsel.benchmarks import Mixture as Plugin", "with a draw"),
}


def wheel(folder, name, points, modules):
    info, path = f"{name}-1.0.dist-info", folder / f"{name}-1.0-py3-none-any.whl"
    files = modules | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[volsel.benchmarks]\n"
        + "".join(f"{k} = {x}\n" for k, x in points.items()),
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    points = tomllib.loads(snippet("plugins.md", "toml"))["project"]["entry-points"]["volsel.benchmarks"]
    good = wheel(
        folder,
        "stripes",
        points | {"twice": points["stripes"]},
        {"volsel_stripes.py": snippet("plugins.md", "python")},
    )
    modules = {name: f"bad_{name.replace('-', '_')}" for name in BROKEN}
    bad = wheel(
        folder,
        "bad",
        {name: f"{module}:Plugin" for name, module in modules.items()} | {"twice": "absent:Plugin"},
        {f"{module}.py": BROKEN[name][0] for name, module in modules.items()},
    )
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", good, bad], check=True)
    return folder / "site"


@pytest.fixture
def command(site, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, arguments, env={"COLUMNS": "300"})


def test_an_outside_package_is_listed_with_the_built_in_ones_and_a_broken_one_with_its_fault(command):
    done = command("benchmark")
    lines = {line.split()[0]: line for line in done.stdout.splitlines()[2:-2]}
    assert (done.exit_code, sorted(lines)) == (0, sorted([*BUILT_IN, *BROKEN, "stripes", "twice"]))
    assert "Two stripes" in lines["stripes"]
    assert all(reason in lines[name] for name, (_, reason) in BROKEN.items())
    assert not any("broken" in lines[name] for name in BUILT_IN)


def test_it_runs_beside_broken_ones_and_takes_its_own_settings(command):
    def precision(gap):
        options = "--out", "run", "--seeds=1", "--methods=soft-abstain", "--set", f"gap={gap}"
        done = command("benchmark", "Stripes", *options)
        figures = json.loads(Path("run/metrics.json").read_text())["methods"]["soft-abstain"]
        assert f"{figures['precision']:.3f}" in done.stdout
        return figures["share_known"]["precision"]

    assert precision(0) < 0.6
    assert precision(8) > 0.9


@pytest.mark.parametrize("name", [*BROKEN, "twice"])
def test_running_a_broken_one_names_its_package(command, name):
    done = command("benchmark", name, "--out", "run")
    assert (done.exit_code, done.stdout, Path("run").exists()) == (78, "", False)
    assert "bad" in done.stderr


def test_the_core_names_no_plugin_and_a_benchmark_imports_only_its_own():
    root = Path(volsel.__file__).parent
    core = [path for path in root.rglob("*.py") if "plugins" not in path.relative_to(root).parts]
    assert len(core) > 100
    assert [path for path in core if "volsel.plugins" in path.read_text(encoding="utf-8")] == []
    code = (
        "import sys, volsel.cli.main; from volsel.benchmarks.layers import configure; "
        "configure('regime-switching'); print([x for x in sys.modules if x.startswith('volsel.plugins.')])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == "['volsel.plugins.regime_switching']"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mnist", "--out=run"], "mnist-fashion"),
        (["stripes"], "--out"),
        (["--out=run"], "name the benchmark"),
    ],
)
def test_wrong_usage_says_what_is_missing(command, arguments, message):
    done = command("benchmark", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
