"""What the benchmarks share: timing, Markdown tables and the command line."""

import argparse
import inspect
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median

RESULTS = Path(__file__).parents[1] / "nbs" / "measured" / "results"
Work = Callable[[], object]


def seconds(work: Work, repeats: int = 5, warm_up: bool = True) -> float:
    """Return the median wall time of `work`."""
    times = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[warm_up:])


def in_turns(measures: Iterable[Callable[[], float]], rounds: int) -> list[float]:
    """Return each measure's median. They take turns, so a slow spell hits them all."""
    measures = list(measures)
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def row(*cells: object) -> None:
    """Print one row of a table."""
    line = "| " + " | ".join(map(str, cells)) + " |"
    print(re.sub(r"-(0\.0+)\b", r"\1", line), flush=True)


def header(*names: object) -> None:
    """Start a table."""
    print()
    row(*names)
    row(*["---"] * len(names))


def table(names: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Print a table, a row at a time."""
    header(*names)
    for cells in rows:
        row(*cells)


class _Echoing(StringIO):
    def write(self, text: str) -> int:
        sys.__stdout__.write(text)
        sys.__stdout__.flush()
        return super().write(text)


def store(parts: Iterable[Callable], *arguments: object) -> None:
    """Run each part, and store the tables that it prints for the documentation."""
    for part in parts:
        with redirect_stdout(_Echoing()) as output:
            part(*arguments)
        name = f"{Path(inspect.getfile(part)).stem}.{part.__name__}.md"
        (RESULTS / name).write_text(output.getvalue().strip() + "\n", "utf-8")


def command_line(doc: str, *parts: Callable) -> argparse.ArgumentParser:
    """Return a parser whose `parts` are the functions named, or all of them."""
    by_name = {part.__name__: part for part in parts}

    def part(name: str) -> Callable:
        if name not in by_name:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(by_name)}")
        return by_name[name]

    parser = argparse.ArgumentParser(description=doc.partition("\n")[0])
    parser.add_argument(
        "parts", nargs="*", type=part, default=parts, help=", ".join(by_name)
    )
    return parser
