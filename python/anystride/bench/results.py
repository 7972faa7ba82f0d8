"""What a suite measured, as tables for people and as JSON."""

import contextlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from .cases import Case


@dataclass
class Row:
    group: str
    case: str
    figures: dict[str, float] = field(default_factory=dict)
    """By column. Lower is better."""
    details: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Columns that cannot express the case."""
    failed: bool = False

    @classmethod
    def of(cls, case: Case) -> "Row":
        return cls(case.group, case.name, details={"dtypes": case.dtypes, "sizes": case.sizes})

    @contextlib.contextmanager
    def attempt(self, column: str, *, may_fail: bool = False) -> Iterator[None]:
        """Records an error in place of a figure, so that one case cannot stop a run."""
        try:
            yield
        except Exception as error:
            self.errors[column] = f"{type(error).__name__}: {error}"
            self.failed |= not may_fail


@dataclass
class Results:
    title: str
    rows: list[Row]
    notes: Sequence[str] = ()
    """Keys of the rows' details that the table shows too."""
    average: Callable[[list[float]], float] = statistics.geometric_mean
    most_listed: int | None = None
    """If set, the table lists only so many rows, in their order, and then sums up each group."""

    @property
    def columns(self) -> list[str]:
        fullest_first = sorted(self.rows, key=lambda row: -len(row.figures))
        return list(dict.fromkeys(c for row in fullest_first for c in (*row.figures, *row.errors)))

    def groups(self) -> dict[str, list[Row]]:
        names = dict.fromkeys(row.group for row in self.rows)
        return {name: [row for row in self.rows if row.group == name] for name in names}

    def summary(self, rows: list[Row]) -> dict[str, dict[str, float]]:
        """A column that lacks a case has none: leaving the case out could flatter it."""
        lacking = {column for row in rows for column in (*row.errors, *row.skipped)}
        whole = [column for column in self.columns if column not in lacking]
        columns = {c: [row.figures[c] for row in rows if c in row.figures] for c in whole}
        return {
            label: {column: reduce(figures) for column, figures in columns.items() if figures}
            for label, reduce in (
                (self.average.__name__.replace("_", " "), self.average),
                ("worst", max),
            )
        }

    def to_json(self) -> dict[str, Any]:
        groups = self.groups() | {"all": self.rows}
        return {
            "title": self.title,
            "rows": [asdict(row) for row in self.rows],
            "summary": {name: self.summary(rows) for name, rows in groups.items()},
        }

    def show(self, console: Console) -> None:
        console.print(self.title, style="bold", markup=False)
        console.print(self._table())
        for row in self.rows:
            for column, error in row.errors.items():
                first_lines = " ".join(error.splitlines()[:3])
                console.print(f"{row.case}, {column}: {first_lines}", style="red", markup=False)

    def _table(self) -> Table:
        columns = self.columns
        table = Table("case", *self.notes, box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        for column in columns:
            table.add_column(column, justify="right", min_width=7)

        def add_summary(name: str, rows: list[Row]) -> None:
            for label, figures in self.summary(rows).items():
                cells = (_cell(figures.get(column)) for column in columns)
                table.add_row(f"{name}: {label}", *[""] * len(self.notes), *cells, style="bold")
            table.add_section()

        def add_rows(rows: list[Row]) -> None:
            for row in rows:
                notes = (_cell(row.details.get(note)) for note in self.notes)
                cells = (
                    "[red]failed" if column in row.errors else _cell(row.figures.get(column))
                    for column in columns
                )
                table.add_row(escape(row.case), *notes, *cells)

        if self.most_listed:
            add_rows(self.rows[: self.most_listed])
            table.add_section()
        groups = self.groups()
        for name, rows in groups.items():
            add_rows([] if self.most_listed else rows)
            add_summary(name, rows)
        if len(groups) > 1:
            add_summary("all", self.rows)
        return table


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if value < 100 else f"{value:.0f}"
    return "" if value is None else escape(str(value))
