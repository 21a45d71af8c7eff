import re

import evalbench
from helpers import ROOT, write


def python_block(page):
    return (
        (ROOT / "docs" / page).read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    )


def test_the_manuals_method_passes_the_check():
    source = python_block("own-method.md")
    assert evalbench.check(write("noisy.py", source))["problems"] == []
    assert len(source.splitlines()) <= 40


def test_the_manuals_python_runs(capsys):
    exec(python_block("architecture.md"), {})
    assert "pupil" in capsys.readouterr().out


def test_every_link_within_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_readmes_figures_are_those_of_the_records():
    rows = evalbench.leaderboard().set_index(["task", "method"])
    lines = re.findall(
        r"^\| `(\S+)` \|(.*)", (ROOT / "README.md").read_text(encoding="utf-8"), re.M
    )
    assert lines
    for task, line in lines:
        for method, figure in re.findall(r"`(\w+)` ([\d.]+ ± [\d.]+)", line):
            mean, high = rows.loc[(task, method), ["mean", "high"]]
            assert figure == f"{mean:.1f} ± {high - mean:.1f}"
