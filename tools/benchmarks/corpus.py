"""Races Mimeo against its peers on the corpus of real programs."""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .process import CORPUS, Command, find_peer, race

FUEL: int = 10**15
COMPARISONS: list[str] = [
    "vm --kind short --vs wasmi,node,winch --runs 5",
    "lazy --kind short --vs wasmi,node,winch --runs 5",
    "vm --kind long --vs node,winch,cranelift --runs 3",
    "vm --kind long --vs cached --runs 3",
    "warm --kind short --vs wasmtime --runs 7",
    "warm --kind short --vs cached --runs 7",
    "ahead --kind short --vs cached --runs 7",
    "warm --kind long --vs vm --runs 3",
    "warm --kind long --vs cached --runs 3",
    "warm --kind long --vs native --runs 3 sqlite zstd quickjs lua",
    "vm --kind short --vs vm+--no-cache --runs 9",
    "baseline --kind long --vs liftoff --runs 3",
    "vm --kind long --vs baseline --runs 3",
    "baseline --wasm2 --kind short --vs wasmi,node,winch --runs 5",
    "vm --wasm2 --kind short --vs baseline --runs 5",
    "interpreter --wasm2 --kind long --vs wasmi",
    "vm --kind io --vs cached,node --runs 5",
    "vm --kind long --vs vm+--opt-level=1 --runs 3",
    "vm+--timeout=1h --kind long --vs vm --runs 3",
    "vm+--suspend-to=snapshot --kind long --vs vm --runs 3",
    f"vm+--fuel={FUEL} --kind long --vs vm",
    f"cached+-Wfuel={FUEL} --kind long --vs cached",
    "vm+--optimizer=process --kind long --vs vm",
    "vm+--optimizer=process --kind short --vs vm --runs 3",
]


def report(vm: Path, folder: Path, runs: int) -> None:
    report_compile_time(vm, folder, runs)
    for arguments in COMPARISONS:
        print(f"\ncompare.py {arguments}", flush=True)
        command: Command = [sys.executable, folder / "compare.py", *arguments.split()]
        subprocess.run(command, env={**os.environ, "VM": str(vm)}, check=True)


def report_compile_time(vm: Path, folder: Path, runs: int) -> None:
    """The baseline against Winch, each compiling every function on one thread."""
    wasmtime = find_peer("wasmtime") or sys.exit("the comparison needs Wasmtime; set $WASMTIME")
    programs = json.loads((folder / "corpus.json").read_text())["programs"]
    for name in ("python", "clang"):
        module = CORPUS / programs[name]["module"]
        with tempfile.TemporaryDirectory() as scratch:
            winch: Command = ["-C", "compiler=winch", "-C", "parallel-compilation=n", "-o", Path(scratch, "out")]
            commands: dict[str, Command] = {
                "mimeo": [vm, "compile", "--tier", "baseline", "--threads", "1", module],
                "winch": [wasmtime, "compile", *winch, module],
            }
            ours, theirs = (result.seconds for result in race(commands, runs).values())
        print(f"compile {name}: mimeo {ours:.3f}s | winch {theirs:.3f}s | ratio {ours / theirs:.3f}", flush=True)
