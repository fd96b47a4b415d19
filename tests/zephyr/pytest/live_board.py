"""A board on QEMU that stays up, with a shell, and a serial port whose cable can be noisy."""

import os
import random
import re
import select
import socket
import subprocess
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness


class Board:
    def __init__(self, console: socket.socket, link: socket.socket, control: socket.socket) -> None:
        self._console, self._link, self._control = console, link, control
        self._cable, device = os.openpty()
        tty.setraw(device)
        os.set_blocking(self._cable, False)
        self.port = os.ttyname(device)
        # The chance that a byte is damaged, in either direction.
        self.noise = 0.0
        self.damaged = 0
        self._draw = random.Random(0)
        self._unread = ""
        threading.Thread(target=self._carry, daemon=True).start()

    def _noisy(self, data: bytes) -> bytes:
        noisy = bytes(byte ^ 0x10 * (self._draw.random() < self.noise) for byte in data)
        self.damaged += sum(before != after for before, after in zip(data, noisy, strict=True))
        return noisy

    def _carry(self) -> None:
        while True:
            ready, _, _ = select.select([self._link.fileno(), self._cable], [], [])
            if self._cable in ready:
                self._link.sendall(self._noisy(os.read(self._cable, 4096)))
            if self._link.fileno() in ready:
                if not (data := self._link.recv(4096)):
                    return
                # With nothing reading the port, bytes are lost, as they are on a real one.
                if select.select([], [self._cable], [], 0)[1]:
                    os.write(self._cable, self._noisy(data))

    def console_until(self, pattern: str) -> str:
        while not (found := re.search(pattern, self._unread)):
            data = self._console.recv(4096)
            assert data, self._unread
            self._unread = re.sub(r"\x1b\[[\d;]*[A-Za-z]|\r", "", self._unread + data.decode())
        text, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return text

    def shell(self, command: str) -> str:
        self._console.sendall(f"{command}\r".encode())
        self.console_until(re.escape(command) + "\n")
        return self.console_until(r"uart:~\$ ")

    def reset(self) -> None:
        self._control.sendall(b"system_reset\n")


@contextmanager
def powered(build: Path, *options: str, image: str = "zephyr.elf") -> Iterator[Board]:
    command = ["qemu-system-arm", "-machine", "mps3-an547", "-display", "none", "-icount", "shift=7"]
    command += ["-kernel", str(build / "zephyr" / image), *options]
    ours, theirs = zip(*(socket.socketpair() for _ in range(3)), strict=True)
    for index, option in enumerate(["-serial", "-serial", "-monitor"]):
        ours[index].settimeout(harness.TIMEOUT_SECONDS)
        command += [
            "-chardev",
            f"socket,id=c{index},fd={theirs[index].fileno()}",
            option,
            f"chardev:c{index}",
        ]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, pass_fds=[end.fileno() for end in theirs]
    ) as qemu:
        try:
            yield Board(*ours)
        finally:
            qemu.kill()
