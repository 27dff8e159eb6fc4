"""Runs commands as whole processes, side by side, and measures them."""
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT: Path = Path(__file__).resolve().parents[2]
WORKLOADS: Path = ROOT / "tools/workloads"
CORPUS: Path = Path(os.environ.get("MIMEO_CORPUS", Path.home() / ".cache/mimeo-corpus"))
Command = Sequence[str | Path]


@dataclass(frozen=True, order=True)
class Measurement:
    seconds: float
    peak_mib: int
    output: str


def find_vm() -> Path:
    if "VM" in os.environ:
        return Path(os.environ["VM"]).resolve()
    subprocess.run(["cargo", "build", "--release", "-p", "mimeo"], cwd=ROOT, check=True)
    return ROOT / "target/release/vm"


def find_peer(name: str) -> Path | None:
    """The program that a variable such as WASMTIME names, or else the corpus's, or else the one on the PATH."""
    places = [CORPUS / "peers/bin", CORPUS / f"peers/{name}/bin", *os.get_exec_path()]
    found = os.environ.get(name.upper()) or shutil.which(name, path=os.pathsep.join(map(str, places)))
    return Path(found) if found else None


def measure(command: Command, stdin: Path | None = None, cache: Path | None = None) -> Measurement:
    """Runs a command once, with an empty cache unless it is given one. One that fails ends the benchmark."""
    with (tempfile.TemporaryFile("w+", errors="surrogateescape") as output,
          tempfile.TemporaryFile("w+", errors="replace") as errors,
          tempfile.TemporaryDirectory() as empty, open(stdin or os.devnull, "rb") as source):
        folder = cache or Path(empty)
        environment = {**os.environ, "MIMEO_CACHE_DIR": str(folder / "mimeo"), "XDG_CACHE_HOME": str(folder)}
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=source, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(map(str, command))} ended with status {child.returncode}:\n{errors.read()}")
        return Measurement(seconds, usage.ru_maxrss >> 10, output.read().strip())


def race(commands: Mapping[str, Command], runs: int) -> dict[str, Measurement]:
    """Gives each command's median run. The commands take turns, so that noise hits all alike."""
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs)]
    return {name: sorted(each[name] for each in rounds)[(runs - 1) // 2] for name in commands}
