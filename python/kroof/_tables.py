"""Lays the command's JSON out as rows, and rows as data frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

#: The columns that come first, and that even an empty table has.
LEADING = {
    "tree": ["id", "parent", "depth", "name", "label", "kind", "calls"],
    "points": ["name", "label", "kind", "device", "calls", "seconds", "share_of_run", "flops"],
    "diagnoses": ["name", "label", "kind", "device", "share_of_run", "cause", "view", "remedy"],
    "roofs": ["name", "device", "kind", "value"],
    "changes": ["name", "label", "kind", "verdict", "before", "after"],
}


def flat(record: Row, prefix: str = "") -> Row:
    """`{"bytes": {"DRAM": 8}}` as `{"bytes.DRAM": 8}`."""
    row = {}
    for name, value in record.items():
        if isinstance(value, dict):
            row.update(flat(value, f"{prefix}{name}."))
        else:
            row[prefix + name] = value
    return row


def tree(root: Row) -> list[Row]:
    """A row for each node, parents first."""
    rows: list[Row] = []
    waiting: list[tuple[Row, int | None, int]] = [(root, None, 0)]
    while waiting:
        node, parent, depth = waiting.pop()
        waiting += [(child, len(rows), depth + 1) for child in reversed(node.get("children", []))]
        row = {"id": len(rows), "parent": parent, "depth": depth}
        fields = ["name", "label", "kind", "backend", "calls", "unfinished_calls", "ranks"]
        row.update(flat({name: node[name] for name in fields if name in node}))
        metrics = flat(node.get("metrics", {}))
        row.update({name: it for name, it in metrics.items() if not name.endswith(".histogram")})
        rows.append(row)
    return rows


def points(roofline: Row) -> list[Row]:
    return [
        flat({name: value for name, value in point.items() if name != "diagnosis"})
        for point in roofline["points"]
    ]


def diagnoses(roofline: Row) -> list[Row]:
    """A row for each point that has one, with the hottest line in columns of its own."""
    rows = []
    for point in roofline["points"]:
        if diagnosis := point.get("diagnosis"):
            hottest: Row = next(iter(diagnosis["lines"]), {})
            row = {it: point[it] for it in ["name", "label", "kind", "device", "share_of_run"]}
            place = {name: hottest.get(name) for name in ["file", "line", "function"]}
            speedup = diagnosis.get("speedup") or {"low": None, "high": None}
            rows.append(flat({**row, **diagnosis, "speedup": speedup, **place}))
    return rows


def frame(table: str, rows: Sequence[Row]) -> pandas.DataFrame:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            f'.{table} is a data frame: pip install pandas, or take .rows("{table}"), '
            "which is a list of dictionaries"
        ) from error
    columns = dict.fromkeys(LEADING[table] + [name for row in rows for name in row])
    made = pandas.DataFrame(rows, columns=list(columns))
    # A missing value would otherwise turn these into floats.
    return made.astype({name: "Int64" for name in ["parent", "line"] if name in columns})
