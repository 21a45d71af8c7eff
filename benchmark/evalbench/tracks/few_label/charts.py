"""The few-label track's own charts."""

from collections.abc import Iterator

from evalbench.boards.charts import Chart, by_label_count
from evalbench.boards.family import Family


def charts(family: Family) -> Iterator[Chart]:
    if family.boards[0].first.of_volumes:
        yield by_label_count(family, family.boards, "labels", "Labelled cases")
        return
    for whose, alone in (("several people", False), ("one person", True)):
        members = [b for b in family.boards if ("person" in b.first.conditions) == alone]
        yield by_label_count(family, members, "labels", f"Labelled images, from {whose}")
