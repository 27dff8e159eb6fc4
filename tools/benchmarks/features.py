"""Times allocation, exceptions, tail calls and bulk operations, from cold."""
import sys
from pathlib import Path

from .process import WORKLOADS, Command, find_wasmtime, measure, race

NODES_PER_TREE: int = 32_767
# Each workload with its argument and the result that it must give.
JOBS: list[tuple[str, int, int]] = [
    ("trees", 1_500, 1_500 * NODES_PER_TREE),
    ("live-set", 20_000_000, 20_000_000 + 0x200000),
    ("throw", 200_000, 600_000),
    ("tail-calls", 200_000_000, 1_400_000_000),
    ("short-arrays", 10_000_000, 10_000_000),
    ("short-copies", 50_000_000, 50_000_000),
]
# Enough trees of 16-byte nodes to allocate 10 GB.
CHURN: int = 10**10 // (16 * NODES_PER_TREE) + 1


def report(vm: Path, runs: int) -> None:
    wasmtime = find_wasmtime()
    for name, argument, expected in JOBS:
        job: Command = ["--invoke", "run", WORKLOADS / f"{name}.wat", str(argument)]
        commands: dict[str, Command] = {"mimeo": [vm, "run", *job]}
        if wasmtime:
            commands["wasmtime"] = [wasmtime, "run", "-C", "cache=n", "-W", "exceptions,gc,function-references", *job]
        results = race(commands, runs)
        if wrong := [engine for engine, result in results.items() if result.output != str(expected)]:
            sys.exit(f"{name}: {' and '.join(wrong)} did not print {expected}")
        cells = [f"{engine} {result.seconds:.3f}s {result.peak_mib} MiB" for engine, result in results.items()]
        if wasmtime:
            cells.append(f"ratio {results['mimeo'].seconds / results['wasmtime'].seconds:.2f}")
        print(name.ljust(12), " | ".join(cells), flush=True)
    churn = measure([vm, "run", "--invoke", "run", WORKLOADS / "trees.wat", str(CHURN)])
    print(f"10 GB of trees: {churn.seconds:.2f}s, {churn.peak_mib} MiB at the peak")
