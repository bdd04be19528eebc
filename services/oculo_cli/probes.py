"""How the supervisor tells that a process is not frozen, and why it failed. No method blocks."""

import socket
from contextlib import suppress
from pathlib import Path


class Probe:
    """For a process that can't be asked. It never counts as frozen."""

    environment: dict[str, str] = {}
    """What the process needs in order to answer."""

    def heard(self) -> bool:
        """Whether the process has shown life since the last call."""
        return True

    def reason(self) -> str:
        """What the process, which has ended, said of that."""
        return ""

    def close(self) -> None:
        pass


class NotifyProbe(Probe):
    """Our end of systemd's notify protocol, which `oculo.liveness` speaks."""

    def __init__(self, path: Path, timeout_s: float) -> None:
        self._socket, self._status = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), ""
        self._path = path
        self._socket.bind(str(path))
        self._socket.setblocking(False)
        self.environment = {"NOTIFY_SOCKET": str(path), "WATCHDOG_USEC": str(round(1e6 * timeout_s))}

    def heard(self) -> bool:
        states = []
        with suppress(BlockingIOError):
            while True:
                states.append(self._socket.recv(4096).decode(errors="replace"))
        for state in states:
            if state.startswith("STATUS="):
                self._status = state.removeprefix("STATUS=")
        return "WATCHDOG=1" in states or not self._path.exists()  # Somebody has emptied /tmp.

    def reason(self) -> str:
        self.heard()
        status, self._status = self._status, ""
        return status

    def close(self) -> None:
        self._socket.close()


class PingProbe(Probe):
    """For Redis. Any answer will do, however late: it refuses a PING while it loads or runs a script."""

    def __init__(self, path: Path, log_file: Path) -> None:
        self._path, self._log_file = path, log_file
        self._socket: socket.socket | None = None

    def heard(self) -> bool:
        try:
            if not self._socket:
                self._socket = socket.socket(socket.AF_UNIX)
                self._socket.setblocking(False)
                self._socket.connect(str(self._path))
            else:
                self._socket.recv(4096)
            self._socket.send(b"PING\r\n")
        except BlockingIOError:
            return False
        except OSError:  # It does not listen yet, since its file is being checked.
            self.close()
        return True

    def reason(self) -> str:
        with suppress(OSError, IndexError):
            last = self._log_file.read_text("utf-8", errors="replace").strip().splitlines()[-1]
            return f"{self._log_file} ends with: {last.partition(' # ')[2] or last}"
        return ""

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
