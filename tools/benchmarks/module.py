"""Races Mimeo against Wasmtime, and a native build if there is one, on a module of the user's."""
import math
import random
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import Command, find_peer, measure

EARLIER_RUNS: int = 3
RESAMPLES: int = 2_000
FIRST, LATER = "Mimeo, first run", "Mimeo, later run"
PAIRS: list[tuple[str, str]] = [
    (FIRST, "Wasmtime, first run"),
    (FIRST, "Wasmtime, precompiled"),
    (LATER, "Wasmtime, later run"),
    (LATER, "Wasmtime, precompiled"),
    (LATER, "native"),
    (LATER, FIRST),
]


@dataclass(frozen=True)
class Job:
    module: Path
    arguments: Sequence[str]
    # Those of `run`, which both engines spell alike.
    options: Sequence[str]
    stdin: Path | None
    native: Path | None


def commands(vm: Path, job: Job, scratch: Path) -> dict[str, Command]:
    ours: Command = [vm, "run", *job.options, job.module, *job.arguments]
    found = {FIRST: ours, LATER: ours}
    if wasmtime := find_peer("wasmtime"):
        features, compiled = "-Wexceptions,gc,function-references,threads", scratch / "module.cwasm"
        measure([wasmtime, "compile", features, "-o", compiled, job.module])
        theirs: Command = [wasmtime, "run", features, *job.options]
        found["Wasmtime, first run"] = [*theirs, "-Ccache=n", job.module, *job.arguments]
        found["Wasmtime, later run"] = [*theirs, job.module, *job.arguments]
        found["Wasmtime, precompiled"] = [*theirs, "--allow-precompiled", compiled, *job.arguments]
    else:
        print("Wasmtime was not found; set $WASMTIME to compare with it", file=sys.stderr)
    if job.native:
        found["native"] = [job.native.resolve(), *job.arguments]
    return found


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The geometric mean over the rounds, with its 95% confidence interval by the bootstrap."""
    logs, chance = [math.log(a / b) for a, b in zip(ours, theirs)], random.Random(0)
    means = [statistics.fmean(chance.choices(logs, k=len(logs))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(means, n=40)
    return f"{math.exp(statistics.fmean(logs)):.3f} ({math.exp(low):.3f} to {math.exp(high):.3f})"


def report(vm: Path, job: Job, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        engines = commands(vm, job, scratch)
        caches = {name: scratch if name.endswith("later run") else None for name in engines}
        for _ in range(EARLIER_RUNS):
            for name in filter(caches.get, engines):
                measure(engines[name], job.stdin, scratch)
        rounds = [{name: measure(it, job.stdin, caches[name]) for name, it in engines.items()} for _ in range(runs)]
    if len({result.output for each in rounds for result in each.values()}) > 1:
        print("warning: not every run printed the same", file=sys.stderr)
    seconds = {name: [each[name].seconds for each in rounds] for name in engines}
    for name, times in seconds.items():
        print(f"{name:24}{statistics.median(times):9.3f} s {max(each[name].peak_mib for each in rounds):6} MiB")
    for ours, theirs in PAIRS:
        if theirs in seconds:
            print(f"{ours} / {theirs}".ljust(44), ratio(seconds[ours], seconds[theirs]))
