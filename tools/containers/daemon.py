"""A containerd of one's own, with its root, state and socket in one folder."""
import itertools
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .images import Image

PATIENCE: float = 120
# In containerd's environment, and so in the shim's.
SECRET: str = "of-the-node"


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True)
class Task:
    name: str
    client: subprocess.Popen[str]

    def finish(self, stdin: str = "") -> Outcome:
        stdout, stderr = self.client.communicate(stdin, timeout=PATIENCE)
        return Outcome(self.client.returncode, stdout, stderr)


def wait_for(what: str, is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.05)


def live_processes() -> Iterator[str]:
    """The line in /proc of each but this one."""
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state = status.read_text()
            if ") Z " not in state and status.parent.name != str(os.getpid()):
                yield state


class Containerd:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.socket = folder / "socket"
        self.client = ["ctr", "--address", str(self.socket), "--namespace", "check"]
        self.images: list[Image] = []
        self.names = (f"{folder.name}-{number}" for number in itertools.count())

    def ctr(self, *words: str, stdin: bytes = b"") -> str:
        done = subprocess.run([*self.client, *words], input=stdin, capture_output=True, timeout=PATIENCE, check=False)
        if done.returncode != 0:
            raise OSError(f"ctr {' '.join(words)}: {done.stderr.decode()}")
        return done.stdout.decode()

    def load(self, image: Image) -> None:
        if image in self.images:
            return
        self.images = [other for other in self.images if other.name != image.name] + [image]
        # containerd 1.6.20 unpacks no image that has a WebAssembly layer, but runs one whose files it has already.
        if image.wasm_layers:
            self.load(Image(f"{image.name}-files", image.entry_point, image.files))
        unpacking = "--no-unpack" if image.wasm_layers else "--snapshotter=native"
        self.ctr("images", "import", "--all-platforms", unpacking, "-", stdin=image.archive())

    def start(self, image: Image, *command: str, options: Sequence[str] = ()) -> Task:
        """A command replaces the image's entry point."""
        self.load(image)
        name, pipe = next(self.names), subprocess.PIPE
        words = ["run", "--rm", "--runtime=io.containerd.mimeo.v1", "--snapshotter=native", "--cgroup", "",
                 f"--fifo-dir={self.folder / 'fifos'}", *options, image.reference, name, *command]
        return Task(name, subprocess.Popen([*self.client, *words], stdin=pipe, stdout=pipe, stderr=pipe, text=True))

    def run(self, image: Image, *command: str, options: Sequence[str] = (), stdin: str = "") -> Outcome:
        return self.start(image, *command, options=options).finish(stdin)

    def kill(self, task: Task, signal: str) -> None:
        self.ctr("tasks", "kill", "--signal", signal, task.name)

    def process_of(self, task: Task) -> Path:
        """Its folder in /proc."""
        rows = (line.split() for line in self.ctr("tasks", "list").splitlines())
        return Path("/proc", next(row[1] for row in rows if row[0] == task.name))

    def wait_for_shims(self) -> None:
        """A shim ends a moment after its container."""
        wait_for("the shims to end", lambda: not any("(containerd-shim)" in state for state in live_processes()))

    def remove_tasks(self) -> None:
        for name in self.ctr("tasks", "list", "--quiet").split():
            self.ctr("tasks", "delete", "--force", name)


@contextmanager
def started(folder: Path, shim: Path) -> Iterator[Containerd]:
    daemon = Containerd(folder)
    (folder / "bin").mkdir()
    (folder / "bin/containerd-shim-mimeo-v1").symlink_to(shim)
    (folder / "config.toml").write_text(f"""
        version = 2
        root = "{folder}/root"
        state = "{folder}/state"
        disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
        grpc.address = "{daemon.socket}"
    """)
    environment = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "SECRET": SECRET}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(["containerd", "--config", folder / "config.toml"], env=environment,
                                   stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        wait_for("containerd", lambda: daemon.socket.exists() or process.poll() is not None)
        try:
            yield daemon
        finally:
            daemon.remove_tasks()
    finally:
        process.terminate()
        process.wait(PATIENCE)
