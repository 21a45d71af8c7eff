from collections import Counter

import pytest

from evalbench.errors import UserError
from evalbench.hashing import hash_order
from evalbench.progress import SILENT
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from evalbench.supervision import Supervision
from evalbench.tasks.registry import built_in_tasks, find_task
from evalbench.tasks.splits import label_order
from helpers import write

FEW_LABEL = [name for name, task in built_in_tasks().items() if task.track == "few-label"]
OWN_TASK = """
    track = "few-label"
    dataset = "openeds"
    classes = ["background", "sclera", "iris", "pupil"]
    frame_size = [64, 40]
"""


def plan(task, data="synthetic", method="s_l", **options):
    return make_plan(RunSpec(str(task), method, data=str(data), **options), SILENT)


def people(problem, positions):
    return [problem.dataset.groups[position] for position in positions]


def test_the_order_is_pinned():
    # Worked out with sha256sum from the JSON texts ["x",0,"a"] and so on.
    assert hash_order("abcde", "x", 0) == list("baced")


def test_real_draws_and_fingerprint_are_pinned(real_data):
    problem = plan("inp-4", real_data("inp")).problem
    assert [problem.dataset.ids[i] for i in problem.labelled] == [
        "4_Right_68",
        "7_Right_59",
        "40_Right_68",
        "3_Left_107",
    ]
    assert (len(problem.pool), len(problem.test)) == (1322, 434)
    assert problem.provenance.fingerprint == "b34349c03657d8cf"


@pytest.mark.parametrize("seed", range(5))
def test_draws_go_round_robin_and_ignore_the_order_of_files(seed):
    owners = {
        f"{person}{frame}": person
        for person, n in zip("abc", (1, 5, 9), strict=True)
        for frame in range(n)
    }
    order = label_order(owners, seed)
    assert Counter(owners[sample] for sample in order[:7]) == {"a": 1, "b": 3, "c": 3}
    assert sorted(order) == sorted(owners)
    assert (
        order == label_order(dict(reversed(owners.items())), seed) != label_order(owners, seed + 1)
    )


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize("name", FEW_LABEL)
def test_every_task_draws_its_labels_and_keeps_people_apart(name, split):
    problem, task = plan(name, seed=1, split=split).problem, find_task(name)
    unit = problem.dataset.groups if problem.dataset.has_volumes else problem.dataset.ids
    drawn, every = ({unit[i] for i in side} for side in (problem.labelled, problem.pool))
    assert len(drawn) == (task.labels or len(every))
    assert set(problem.labelled) <= set(problem.pool)
    assert not set(people(problem, problem.pool)) & set(people(problem, problem.test))
    alone = bool(task.person) or task.labels == 1
    assert (len(set(people(problem, problem.labelled))) == 1) == alone


def test_validation_rotates_over_the_training_people_only():
    problems = [plan("inp-4", seed=seed, split="val").problem for seed in range(5)]
    assert {person for p in problems for person in people(p, p.test)} == {"3", "4", "7", "13", "40"}
    assert not {person for p in problems for person in people(p, p.pool)} & {"5", "8", "37"}


def test_a_method_gets_only_what_it_declares():
    problem = plan("inp-4").problem
    assert len(problem.training_data({Supervision.MASKS}).unlabelled) == 0
    data = problem.training_data({Supervision.MASKS, Supervision.UNLABELLED})
    assert (len(data.images), len(data.masks), len(data.unlabelled)) == (4, 4, 200)


def test_the_paper_budget_is_250_epochs_of_the_pool():
    assert find_task("openeds-48").budget_rule("paper").resolve("paper", 8916).steps == 557_250


def test_the_papers_subsets_are_the_released_lists(real_data):
    lists = real_data("openeds-lists")
    released = {"openeds-4": ["4_1", "4_2"], "openeds-12": ["12_1", "12_2"]}
    released |= {"openeds-p1-4": ["U113_4"], "openeds-p1-12": ["U113_12"]}
    for name, files in released.items():
        lines = [(lists / f"{file}.txt").read_text().split() for file in files]
        assert find_task(name).draws == tuple(tuple(line[-16:-4] for line in one) for one in lines)


def test_a_fixed_draw_is_never_replaced_in_silence(openeds):
    with pytest.raises(UserError, match="000000161653"):
        plan("openeds-4", openeds)


def test_a_list_file_is_the_labelled_set(openeds):
    lines = "\ufeff./train/images/000000000002.png\r\n\r\ntrain\\images\\000000000009.PNG\r\n"
    write("own/list.txt", lines)
    problem = plan(write("own/mine.toml", OWN_TASK + 'labelled_list = "list.txt"'), openeds).problem
    assert [problem.dataset.ids[i] for i in problem.labelled] == ["000000000002", "000000000009"]
    write("own/list.txt", "000000000060")  # a validation image
    with pytest.raises(UserError, match="000000000060"):
        plan("own/mine.toml", openeds)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lables = 4", "Did you mean labels"),
        ('labels = "4"', "labels: expected a whole number"),
        ("labels = 0", "at least 1"),
        ("format = 2", "format 2"),
        ("labels = ", "cannot be read"),
        ("[budgets.quick]\nsize = [9999, 64]", "budgets.quick: a size must be"),
    ],
)
def test_a_faulty_task_file_is_explained(line, message):
    with pytest.raises(UserError, match=message):
        find_task(str(write("mine.toml", OWN_TASK + line)))


def test_a_tilde_that_names_no_user_is_part_of_the_path():
    text = 'extends = "inp-4"\nlabelled_list = "~no such user/ids.txt"'
    assert "~no such user" in find_task(str(write("own.toml", text))).labelled_list


@pytest.mark.parametrize(
    ("frame", "budgets", "size"),
    [
        ([320, 240], "", (128, 128)),
        ([160, 256], "quick.size = [48, 80]", (96, 160)),
        ([100, 100], "", (96, 96)),
        ([64, 40], "", (64, 64)),
        ([256, 256], "quick.size = [200, 200]", (200, 200)),
        ([160, 256], "quick.size = [48, 80]\nstandard.size = [40, 40]", (40, 40)),
    ],
)
def test_standard_has_quicks_shape_enlarged_within_the_frame(frame, budgets, size):
    text = OWN_TASK.replace("[64, 40]", str(frame)) + f"[budgets]\n{budgets}"
    assert find_task(str(write("own.toml", text))).budget_rule("standard").size == size


@pytest.mark.parametrize("name", ["inp-4", "acdc-3", "cellpose"])
def test_standard_lies_between_quick_and_paper(name):
    rules = [find_task(name).budget_rule(budget) for budget in ("quick", "standard", "paper")]
    quick, standard, paper = (rule.resolve("", 1000) for rule in rules)
    assert quick.size < standard.size < paper.size and quick.steps < standard.steps < paper.steps
