"""What holds for the package as a whole."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import jupytext
import numpy as np
import pytest

import arhmm_jax as ah
from arhmm_jax.command.example import tern_tracks

ROOT = Path(__file__).parent.parent
LAYERS = """errors wording linalg recursions optimisation model data estimation results plot
reporting command"""


def test_imports_follow_the_layers():
    layers = LAYERS.split()
    package = ROOT / "arhmm_jax"
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if layer != "__init__" and isinstance(node, ast.ImportFrom) and "." in node.module:
                top, target, *_ = node.module.split(".")
                assert top != "arhmm_jax" or layers.index(target) <= layers.index(layer), path


def test_importing_and_fitting_change_no_setting_and_load_no_presentation():
    program = """
import sys, jax, numpy
before = dict(jax.config.values)
import arhmm_jax as ah
ah.fit(ah.HMM(1, {"step": ah.Gamma()}), {"step": numpy.arange(1.0, 30)})
assert {name: jax.config.values[name] for name in before} == before
assert not {"matplotlib", "typer", "tqdm", "distributed", "scipy.optimize"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


PAGES = [
    path
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    terns, random = tern_tracks(0), np.random.default_rng(0)
    state, n_rows = terns["true_state"], len(terns)
    terns[["id", "time", "x", "y"]].assign(
        wind=random.gamma(5, size=n_rows),
        depth=random.uniform(0, 30, n_rows),
        habitat=random.choice(["open", "slick"], n_rows),
        dives=random.poisson(2 - 1.5 * state),
        behaviour=state.map({0: "hover", 1: "transit"}).where(random.random(n_rows) < 0.05),
    ).to_csv("terns.csv", index=False)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
        exec(example, names)
    assert isinstance(names["fit"], ah.Fit)
    assert names["fit"].converged


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert set(re.findall(r"`ah\.(\w+)", page)) == set(dir(ah))


def test_every_link_in_the_docs_leads_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.is_file(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in titles]
                assert anchor in slugs, (page, anchor)


def test_the_notebook_has_the_studys_code():
    files = ["benchmarks/study.py", "notebooks/simulation_study.ipynb"]
    script, notebook = ([cell.source for cell in jupytext.read(ROOT / f).cells] for f in files)
    assert notebook == script
