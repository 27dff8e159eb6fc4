"""Draws where the tiers cross, and where each one's compile time goes."""
import json
import sys
import tempfile
from pathlib import Path

from . import svg
from .process import ROOT, WORKLOADS, Command, measure, race

TIERS: dict[str, list[str]] = {
    "interpreter": ["--tier", "interpreter"],
    "helpers only": ["--tier", "baseline", "--no-templates"],
    "baseline": ["--tier", "baseline"],
    "optimized": ["--tier", "optimized"],
    "auto": [],
}
ROUNDS: list[int] = [1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]
# A tier is not given more work once a run has taken this long.
LONGEST_SECONDS: float = 1.0
COLD_FUNCTIONS: int = 100


def program() -> str:
    """The kernels, behind functions that run once, as most of a real program's do."""
    def cold(number: int) -> str:
        steps = "".join(
            f"(if (i32.and (local.get 0) (i32.const {1 << step})) (then"
            f" (i32.store offset={8192 + 4 * step} (i32.const {number * 32}) (local.get 0))"
            f" (local.set 0 (call $mix (i32.add (local.get 0) (i32.const {number + step}))))))"
            for step in range(8)
        )
        return f"(func $cold{number} (param i32) (result i32) {steps} (local.get 0))\n"

    numbers = range(COLD_FUNCTIONS)
    calls = " ".join(f"(call $cold{number})" for number in numbers)
    run = f'(func (export "run") (param i32) (result i32) (i32.const 255) {calls} (call $work (local.get 0)) i32.xor)'
    return (WORKLOADS / "kernels.wat").read_text().replace("(;COLD;)", "".join(map(cold, numbers)) + run)


def command(vm: Path, module: Path, options: list[str], rounds: int) -> Command:
    return [vm, "run", *options, "--invoke", "run", module, str(rounds)]


def crossover(vm: Path, module: Path, runs: int) -> str:
    series: dict[str, list[svg.Point]] = {name: [] for name in TIERS}
    for rounds in ROUNDS:
        running = [name for name, points in series.items() if not points or points[-1][1] < LONGEST_SECONDS]
        results = race({name: command(vm, module, TIERS[name], rounds) for name in running}, runs)
        if len({result.output for result in results.values()}) > 1:
            sys.exit(f"the tiers disagree after {rounds} rounds: {results}")
        for name, result in results.items():
            series[name].append((rounds, result.seconds))
        print(f"{rounds:7}", " | ".join(f"{name} {svg.duration(each.seconds)}" for name, each in results.items()))
    return svg.log_lines("Whole-process time against amount of work", "rounds of the kernels", series)


def compile_time(vm: Path, module: Path, runs: int) -> str:
    def phases(options: list[str]) -> dict[str, float]:
        path = module.with_name("stats.json")
        measure(command(vm, module, [*options, "--stats-json", str(path)], 3_000))
        stats = json.loads(path.read_text())
        optimizer = {f"optimizer: {phase}": seconds for phase, seconds in stats["optimize_seconds"].items()}
        rest = max(0.0, stats["seconds"]["optimize"] - sum(optimizer.values()))
        before = {phase: stats["seconds"][phase] for phase in ("load", "validate", "baseline")}
        return {**before, **optimizer, "optimizer: other": rest}

    def median(options: list[str]) -> dict[str, float]:
        return sorted((phases(options) for _ in range(runs)), key=lambda each: sum(each.values()))[(runs - 1) // 2]

    bars = {name: median(options) for name, options in TIERS.items()}
    return svg.shares("Time spent preparing code, over 3,000 rounds", bars)


def draw(vm: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch, "program.wat")
        module.write_text(program())
        (ROOT / "docs/crossover.svg").write_text(crossover(vm, module, runs))
        (ROOT / "docs/compile-time.svg").write_text(compile_time(vm, module, runs))
