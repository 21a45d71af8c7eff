import json

from evalbench.metrics.registry import BUILT_IN
from helpers import record, store


def test_published_rows_stand_beside_ours_with_source_and_cost(cli):
    by_dice = {
        "metric": "dice",
        "metric_info": {name: BUILT_IN[name].info() for name in ("dice", "hd95")},
        "metrics": {"hd95": 7.5},
        "budget": "standard",
    }
    store(record("mine", seed, 60 + seed, task="acdc-3", **by_dice) for seed in range(3))
    line = "leaderboard --task acdc-3 --no-reference"
    (board,) = json.loads(cli(f"{line} --format json").out)
    assert [(row["method"], row["rank"]) for row in board["rows"]] == [("mine", 1)]
    bcp = next(figure for figure in board["reported"] if figure["method"] == "BCP")
    assert bcp["value"] == 87.59 and "40,000 steps" in bcp["case"] and "TraCoCo" in bcp["case"]
    assert "best checkpoint on validation" in bcp["source"]
    table = cli(f"{line} --papers --format md").out
    assert "| mine | 61.0 ± 2.5 | 7.5 ± 0.0 |" in table and "| 87.59 | 1.90 |" in table
