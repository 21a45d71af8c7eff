"""A task's domain, followed through settings, training, prediction and export."""

import json
import os
from dataclasses import dataclass
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import evalbench
from evalbench.domains.registry import domain_code
from evalbench.kit import VOID, Eye, FewLabelBatch, Photo, Setup, Step, warp_each
from evalbench.progress import SILENT
from evalbench.runs.execute import execute
from evalbench.runs.folder import WEIGHTS_FILE
from evalbench.runs.methods import find_method, named_methods
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine
from evalbench.training.loop import PausedError
from evalbench_methods.lumen import Lumen
from helpers import start, write, write_eyes
from recorded_steps import manuals_method

FEW_LABEL = [  # but for UniMatch V2, which has its own network and is slow to build
    name
    for name, entry in named_methods().items()
    if entry.track == "few-label" and not entry.settings and name != "unimatch_v2"
]
OWN = """
    from dataclasses import dataclass
    import torch
    from evalbench_methods.s_l import SupervisedOnly

    class Mine(SupervisedOnly):
        @dataclass(frozen=True)
        class Config(SupervisedOnly.Config):
            {setting}

        {more}
"""
LAB = """
    from evalbench.kit import Medical

    class Sonar(Medical):
        settings = {"network": "ritnet", "rate": 0.02}

        def preprocess(self, images):
            return 255 - images
"""


def run(method, domain, **settings):
    settings["task.domain"] = domain
    return evalbench.run("inp-4", method, budget="smoke", data="synthetic", settings=settings)


def build(name, domain, device="cpu"):
    entry = find_method(str(name))
    engine = Engine(torch.device(device), torch.float32, True)
    setup = Setup(3, 2, Budget("smoke", (32, 32), 8, 2, "resnet10t", 0), engine, domain)
    return entry.load()(entry.configure(entry.load(), {}, domain), setup)


def noise():
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    return FewLabelBatch(images, (images[..., 0] > 99).astype(np.int16), images)


@pytest.mark.parametrize("domain", ["photo", "medical"])
@pytest.mark.parametrize("method", [*FEW_LABEL, "the manual's", "new"])
def test_every_method_learns_in_every_domain(method, domain):
    if method == "new":
        evalbench.new_method(method := "mine.py", like="ssl_ss")
    built = build(manuals_method() if method == "the manual's" else method, domain)
    before, optimizer = next(built.net.parameters()).clone(), built.optimizer()
    sum(built.loss(noise(), Step(90, 100, 0)).values()).backward()
    optimizer.step()
    after = next(built.net.parameters())
    assert after.isfinite().all() and not torch.equal(after, before)


@pytest.mark.parametrize("method", FEW_LABEL)
def test_a_loss_reads_nothing_back_from_its_device(method):
    assert sum(build(method, "medical", "meta").loss(noise(), Step(90, 100, 0)).values()).is_meta


@pytest.mark.parametrize("name", ["ssl_d", "ssl_ss", "mean_teacher", "cps", "fixmatch", "unimatch"])
def test_nothing_is_learnt_where_pixels_came_from_outside(name):
    method, outputs = build(name, "medical"), []
    shift = np.array([[1, 0, 8], [0, 1, 0]])
    method.domain.move = lambda images, masks, rng: warp_each(images, masks, lambda size: shift)
    for net in filter(None, (method.net, getattr(method, "peer", None))):

        def keeping(compute, x, run=net._run):
            outputs.append(logits := 20 * run(compute, x))  # confident everywhere
            return logits

        net._run = keeping
    total = sum(method.loss(noise(), Step(90, 100, 0)).values())
    gradients = torch.cat(torch.autograd.grad(total, [y for y in outputs if y.requires_grad]))
    assert len(gradients) >= 4 and gradients[..., 8:].flatten(1).any(1).all()
    assert not gradients[..., :8].any()


@pytest.mark.parametrize(("domain", "void"), [("eye", False), ("photo", True), ("medical", True)])
def test_lumens_targets_are_void_outside_except_on_eyes(domain, void):
    torch.manual_seed(0)
    ones = torch.ones(8, 1, 64, 64)
    assert (build("lumen", domain).augmented(ones, ones)[1] == 0).any() == void


def test_a_method_takes_its_settings_for_the_nearest_domain_unless_a_subclass_states_its_own():
    class Mine(Lumen):
        @dataclass(frozen=True)
        class Config(Lumen.Config):
            close_up: bool = False

    assert Lumen.defaults_in("eye") == {}
    assert Lumen.defaults_in("photo")["close_up"] and not Lumen.defaults_in("medical")["upright"]
    assert Lumen.defaults_in("medical").keys() - Mine.defaults_in("medical").keys() == {"close_up"}


@pytest.mark.parametrize(("name", "moved"), [("s_l", False), ("fixmatch", True), ("bcp", True)])
def test_on_eyes_the_later_methods_get_their_authors_geometry(name, moved):
    method = build(name, "eye")
    drawn = [method.prepare(noise(), Step(index, 100, 0)) for index in range(90, 100)]
    assert any((one["masks"] == VOID).any() for one in drawn) == moved
    assert any(not np.all(one.get("valid", True)) for one in drawn) == moved


def test_the_record_says_what_was_used_and_the_user_wins():
    usual, changed = run("s_l", "medical"), run("s_l", "medical", rate=0.001, network="ritnet")
    assert (usual.record.settings["network"], usual.record.settings["rate"]) == (
        "ssl4mis_unet",
        0.1,
    )
    assert (usual.record.changed_settings, usual.record.parameters) == ({}, 1_813_619)
    assert changed.record.changed_settings == {"network": "ritnet", "rate": 0.001}
    assert changed.record.parameters == 248_867
    assert run("s_l", "medical", rate=0.1).folder == usual.folder


def test_at_the_papers_length_scans_get_the_fields_own_rate():
    spec = RunSpec("acdc-3", "s_l", "paper", data="synthetic", settings={"rate": 0.01})
    assert make_plan(spec, SILENT).changed_settings == {}


@pytest.mark.parametrize(
    ("setting", "more", "network", "rate"),
    [
        ("pass", "", "ssl4mis_unet", 0.1),
        ("rate: float = 1e-3", "", "ssl4mis_unet", 0.001),
        ("network: str = 'ritnet'", "", "ritnet", 0.1),
        ("pass", "def optimizer(self): ...", "ssl4mis_unet", 0.001),
    ],
)
def test_a_methods_own_choices_win_over_the_domains(setting, more, network, rate):
    config = build(write("mine.py", OWN.format(setting=setting, more=more)), "medical").config
    assert (config.network, config.rate) == (network, rate)


def test_a_run_under_sgd_resumes_to_the_weights_it_would_have_had():
    settings, weights = {"task.domain": "medical"}, []
    for runs in ("whole", "paused"):
        spec = RunSpec("inp-4", "fixmatch", "smoke", data="synthetic", settings=settings, runs=runs)
        plan = make_plan(spec, SILENT)
        plan.folder.mkdir(parents=True)
        if runs == "paused":
            with pytest.raises(PausedError):
                execute(plan, SILENT, pause_at=3)
        execute(plan, SILENT)
        weights.append(hash((plan.folder / WEIGHTS_FILE).read_bytes()))
    assert weights[0] == weights[1]


def test_only_eyes_are_equalised():
    frames, budget = noise().images // 4, Budget("smoke", (32, 32), 8, 2, "", 0)
    assert np.array_equal(Photo(budget).preprocess(frames), frames)
    assert Eye(budget).preprocess(frames).mean() > frames.mean() + 10


@pytest.mark.parametrize(
    ("method", "domain"), [("s_l", "photo"), ("s_l", "medical"), ("lumen", "medical")]
)
def test_predict_and_export_follow_the_runs_domain(method, domain):
    pytest.importorskip("onnxscript")
    from evalbench.inference.trained import load_run
    from evalbench.tracks.few_label.standalone import Model

    frames = write_eyes()
    evalbench.new_task("own.toml", "frames", "masks")
    settings = {"task.domain": domain} | ({"backbone": "resnet10t"} if domain == "photo" else {})
    done = evalbench.run("own.toml", method, budget="smoke", steps=30, settings=settings)
    assert type(load_run(done.folder, "cpu", "tuned").method.domain).__name__.lower() == domain
    evalbench.predict(done.folder, "frames", "out")
    assert evalbench.export(done.folder, "model.onnx").agreement > 98
    model, predicted = Model(Path("model.json")), np.asarray(Image.open("out/masks/anna_0.png"))
    assert np.array_equal(model.prepare(frames[0])[0, ..., 0], frames[0])
    assert len(np.unique(predicted)) > 1 and (model.segment(frames[0]) == predicted).mean() > 0.98


@pytest.mark.parametrize("task", ["inp-4", "cellpose"])
def test_an_unknown_domain_is_refused_before_the_data_is_looked_for(cli, task):
    write("own.toml", f'extends = "{task}"\ndomain = "medicl"')
    method = "s_l" if task == "inp-4" else "hull"
    assert cli("run --task own.toml --method", method).refuses("domain 'medicl'", "mean medical?")


def test_a_package_adds_a_domain():
    write("site/lab/__init__.py", "")
    write("site/lab/sonar.py", LAB)
    write("site/lab-1.0.dist-info/METADATA", "Name: lab\nVersion: 1.0")
    write("site/lab-1.0.dist-info/entry_points.txt", "[evalbench.domains]\nsonar = lab.sonar:Sonar")
    write("own.toml", 'extends = "inp-4"\ndomain = "sonar"')
    env = os.environ | {"PYTHONPATH": os.environ["PYTHONPATH"] + os.pathsep + "site"}
    line = "run --task own.toml --method s_l --budget smoke --data synthetic --json"
    out, err = start(line, env=env).communicate()
    assert out and json.loads(out)["settings"]["rate"] == 0.02, err


@pytest.fixture
def sonar(monkeypatch, tmp_path):
    package = tmp_path.name  # one of its own for each test, as imports are cached
    write(f"site/{package}/__init__.py", "from . import helper\n" + LAB.replace("\n    ", "\n"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    names = {"sonar": "Sonar", "lost": "Lost", "odd": "helper"}
    points = [EntryPoint(n, f"{package}:{what}", "evalbench.domains") for n, what in names.items()]
    monkeypatch.setattr("evalbench.source._entry_points", lambda: EntryPoints(points))
    return write(f"site/{package}/helper.py", "GAIN = 1")


def test_editing_a_packages_domain_makes_another_run(sonar):
    first, code = run("s_l", "sonar"), domain_code("sonar")
    sonar.write_text("GAIN = 1  # a comment")
    assert domain_code("sonar") == code
    sonar.write_text("GAIN = 2")
    assert run("s_l", "sonar").folder != first.folder


def test_export_refuses_preprocessing_that_it_would_lose(cli, sonar):
    pytest.importorskip("onnxscript")
    assert cli("export", run("s_l", "sonar").folder, "--onnx", "m.onnx").refuses("preprocess()")


@pytest.mark.parametrize(("name", "words"), [("lost", "cannot be loaded"), ("odd", "subclass")])
def test_a_broken_entry_point_is_named(cli, sonar, name, words):
    line = f"run --task inp-4 --method s_l --budget smoke --data synthetic --set task.domain={name}"
    assert cli(line).refuses(name, words)
