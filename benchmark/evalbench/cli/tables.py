"""A board's tables in the terminal."""

from evalbench.boards.table import Table
from evalbench.cli.output import BOLD, DIM, aligned, printable, styled


def table_text(table: Table, styles: bool = True) -> str:
    def line(text: str, style: str) -> str:
        return styled(printable(text), style) if styles else printable(text)

    rows = [row for section in table.sections.values() for row in section]
    header, *body = aligned([table.header, *rows], table.numeric)
    lines, rest = [line(table.title, BOLD), header, "─" * len(header)], iter(body)
    for heading, section in table.sections.items():
        lines += [line(heading, DIM)] if heading else []
        lines += [next(rest) for _ in section]
    return "\n".join([*lines, *(line(note, DIM) for note in table.notes)]) + "\n\n"
