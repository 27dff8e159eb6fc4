"""Moves this program into namespaces of its own, so that no process, mount or port of its containers outlives it."""
import fcntl
import os
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS: int = 0x8914
IFF_UP: int = 1
MARK: str = "MIMEO_ISOLATED"


def enter() -> None:
    """Starts the program anew if it is not there yet."""
    if MARK not in os.environ:
        unshare = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"]
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], {**os.environ, MARK: "1"})
    if os.getpid() != 1:
        sys.exit(f"${MARK} is set, but these are the machine's own namespaces")
    # A shim has its socket and its state under /run, wherever containerd has its own.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
