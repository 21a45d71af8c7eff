"""A board's tables in the terminal."""

from evalbench.boards.table import Table
from evalbench.cli.output import BOLD, DIM, aligned, printable, styled


def print_table(table: Table) -> None:
    rows = [row for section in table.sections.values() for row in section]
    header, *body = aligned([table.header, *rows], table.numeric)
    lines, rest = [styled(printable(table.title), BOLD), header, "─" * len(header)], iter(body)
    for heading, section in table.sections.items():
        lines += [styled(printable(heading), DIM)] if heading else []
        lines += [next(rest) for _ in section]
    lines += [styled(printable(note), DIM) for note in table.notes]
    print("\n".join(lines), end="\n\n")
