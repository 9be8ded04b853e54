"""The sweep's ratios as one table, with a row for each subject."""

from collections import defaultdict

from experiments.benchmarks.harness import Result, times

COLUMNS = (
    "usual",
    "ten times",
    "tiny",
    "uneven",
    "two large",
    "real",
    "float64",
    "jit",
    "vmap",
    "gradient",
    "loop",
)


def overview(results: dict[tuple[str, str], Result]) -> str:
    """Markdown for results by subject and scenario. A ratio that misses its target is bold."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for (subject, scenario), result in results.items():
        if result.peer:
            ratio = times(result.ratio)
            cells[subject][scenario] = f"**{ratio}**" if result.ratio < result.target else ratio
    lines = [["", *COLUMNS, "others"], ["---"] * (len(COLUMNS) + 2)]
    for subject, row in cells.items():
        others = ", ".join(f"{name}: {cell}" for name, cell in row.items() if name not in COLUMNS)
        lines.append([subject, *(row.get(name, "") for name in COLUMNS), others])
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
