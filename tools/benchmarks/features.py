"""Times allocation, exceptions, tail calls, continuations and bulk operations, from cold."""
import subprocess
import sys
import tempfile
from pathlib import Path

from .process import ROOT, WORKLOADS, Command, find_peer, measure, race

NODES_PER_TREE: int = 32_767
# Each workload with its argument and the result that it must give.
JOBS: list[tuple[str, int, int]] = [
    ("trees", 1_500, 1_500 * NODES_PER_TREE),
    ("live-set", 20_000_000, 20_000_000 + 0x200000),
    ("garbage", 1, 1),
    ("garbage", 1_000_000, 1_000_000),
    ("short-arrays", 10_000_000, 10_000_000),
    ("throw", 200_000, 600_000),
    ("tail-calls", 200_000_000, 1_400_000_000),
    ("generator", 10_000_000, 10_000_000),
    ("short-copies", 50_000_000, 50_000_000),
]
# V8 has no stack switching, and Wasmtime needs a flag for it.
SWITCHING: str = "generator"
# Enough trees of 16-byte nodes to allocate 10 GB.
CHURN: int = 10**10 // (16 * NODES_PER_TREE) + 1
# A peer that needs longer than this is left out of a workload.
PATIENCE: int = 20
IN_NODE: str = """const [, file, argument] = process.argv;
const module = new WebAssembly.Module(fs.readFileSync(file));
console.log(String(new WebAssembly.Instance(module).exports.run(Number(argument))));"""


def commands(vm: Path, name: str, argument: int, scratch: Path) -> dict[str, Command]:
    text, binary = WORKLOADS / f"{name}.wat", scratch / f"{name}.wasm"
    job: Command = ["--invoke", "run", text, str(argument)]
    found: dict[str, Command] = {"mimeo": [vm, "run", *job]}
    if wasmtime := find_peer("wasmtime"):
        features = "exceptions,function-references," + ("stack-switching" if name == SWITCHING else "gc")
        found["wasmtime"] = [wasmtime, "run", "-C", "cache=n", "-W", features, *job]
    if name != SWITCHING and (node := find_peer("node")):
        subprocess.run(["cargo", "run", "--quiet", "--package", "mimeo-assemble", text, binary], cwd=ROOT, check=True)
        found["v8"] = [node, "--eval", IN_NODE, binary, str(argument)]
    return found


def finishes(command: Command) -> bool:
    try:
        subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    except subprocess.TimeoutExpired:
        return False
    return True


def report(vm: Path, runs: int) -> None:
    for name, argument, expected in JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            engines = commands(vm, name, argument, Path(scratch))
            slow = [engine for engine, command in engines.items() if engine != "mimeo" and not finishes(command)]
            results = race({engine: command for engine, command in engines.items() if engine not in slow}, runs)
        if wrong := [engine for engine, result in results.items() if result.output != str(expected)]:
            sys.exit(f"{name}: {' and '.join(wrong)} did not print {expected}")
        cells = [f"{engine} {result.seconds:.3f}s {result.peak_mib} MiB" for engine, result in results.items()]
        cells += [f"{engine} over {PATIENCE}s" for engine in slow]
        if peers := [result.seconds for engine, result in results.items() if engine != "mimeo"]:
            cells.append(f"ratio {results['mimeo'].seconds / min(peers):.2f}")
        print(f"{name} {argument}".ljust(22), " | ".join(cells), flush=True)
    churn = measure([vm, "run", "--invoke", "run", WORKLOADS / "trees.wat", str(CHURN)])
    print(f"10 GB of trees: {churn.seconds:.2f}s, {churn.peak_mib} MiB at the peak")
