"""Draws the README's chart: first and later runs of the corpus against the peers."""
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from . import svg
from .process import ROOT, Command

ENGINES: dict[str, str] = {
    "vm": "Mimeo, first run",
    "warm": "Mimeo, later run",
    "cached": "Wasmtime, precompiled",
    "node": "V8",
}
# Wasmtime refuses these, or runs them more slowly precompiled than from cold.
LEFT_OUT: set[str] = {"pandoc", "lua", "lua-legacy-eh"}


def mean_seconds(vm: Path, folder: Path, kind: str, runs: int) -> dict[str, float]:
    """Races the engines on each job of a kind, and prints the rows."""
    programs = [name for name in json.loads((folder / "corpus.json").read_text())["programs"] if name not in LEFT_OUT]
    first, *others = ENGINES
    options = ["--kind", kind, "--vs", ",".join([*others, "native"]), "--runs", str(runs), "--full"]
    command: Command = [sys.executable, folder / "compare.py", first, *options, *programs]
    rows = subprocess.run(command, env={**os.environ, "VM": str(vm)}, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(rows, flush=True)
    times = {label: [float(each) for each in re.findall(rf" {name} ([\d.]+)s ", rows)] for name, label in ENGINES.items()}
    if len({len(each) for each in times.values()}) > 1:
        sys.exit("a peer did not finish every job")
    return {label: statistics.geometric_mean(each) for label, each in times.items()}


def draw(vm: Path, folder: Path, runs: int) -> None:
    groups = {f"{kind.title()} jobs": mean_seconds(vm, folder, kind, runs) for kind in ("short", "long")}
    (ROOT / "docs/headline.svg").write_text(svg.bars("Whole-process time on real programs, as a geometric mean", groups))
