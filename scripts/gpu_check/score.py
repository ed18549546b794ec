"""Sets the diagnoses of a suite against what is true of its kernels."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .bench import Json


@dataclass
class Answer:
    """One case: the fields that `--list` prints, its diagnosis, and its twin's real speed-up."""

    label: str
    truth: dict[str, str]
    diagnosis: Json
    speedup: float | None
    sources: Path

    @property
    def cause(self) -> str:
        """The cause that was named."""
        return str(self.diagnosis.get("cause", "unclear"))

    def has_right_line(self) -> bool:
        """Whether its first line is one that the source marks as hot."""
        first = (self.diagnosis.get("lines") or [{}])[0]
        path = self.sources / Path(first.get("file") or "none").name
        text = path.read_text().splitlines()[first["line"] - 1] if path.is_file() else ""
        return self.label in text.partition("hot:")[2].replace(",", " ").split()

    def is_in_range(self) -> bool:
        """Whether the real speed-up is within a factor of two of the range."""
        promised = self.diagnosis.get("speedup")
        return bool(promised and promised["low"] / 2 <= self.speedup <= promised["high"] * 2)


def fields(line: str) -> tuple[str, dict[str, str]]:
    """The label and the fields of a line that the suite prints."""
    label, *words = line.split()
    return label, dict(word.partition("=")[::2] for word in words)


def print_table(answers: list[Answer]) -> None:
    """Each case, and then the confusion table."""
    for it in answers:
        promised = it.diagnosis.get("speedup") or {"low": 0, "high": 0}
        print(
            f"       {it.label:20}{it.cause:18}{'' if it.has_right_line() else 'other '}line, "
            f"View {it.diagnosis.get('view')}, {promised['low']} to {promised['high']} "
            f"against {it.speedup}"
        )
    pairs = Counter((it.truth["cause"], it.cause) for it in answers)
    causes = sorted({cause for pair in pairs for cause in pair})
    print(f"\n       {'true cause, named as':21}" + "".join(f"{n:3}" for n in range(len(causes))))
    for number, true in enumerate(causes):
        counts = "".join(f"{pairs[true, named] or '.':>3}" for named in causes)
        print(f"       {number:2} {true:18}{counts}")


def verdicts(answers: list[Answer]) -> list[tuple[str, bool, str]]:
    """Each target, whether it is met, and the figure."""

    def at_least(claim: str, least: float, results: list[bool]) -> tuple[str, bool, str]:
        figure = f"{sum(results)} of {len(results)}"
        return f"{claim} for {least:.0%}", sum(results) >= least * len(results), figure

    false = [it.label for it in answers if it.cause not in (it.truth["cause"], "unclear")]
    views = [(it.diagnosis.get("view"), it.truth["view"].split(",")) for it in answers]
    named = [view in right for view, right in views if view and right != ["none"]]
    return [
        at_least("the right cause", 0.9, [it.cause == it.truth["cause"] for it in answers]),
        ("no false cause", not false, " ".join(false)),
        at_least("the right line", 0.85, [it.has_right_line() for it in answers]),
        at_least("the speed-up in range", 0.75, [it.is_in_range() for it in answers if it.speedup]),
        at_least("the right View, where one is named,", 1, named),
    ]
