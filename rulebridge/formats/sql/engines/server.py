"""A database server of our own, on a socket in a private folder and on no network."""

import os
import shutil
import signal
import subprocess
import time
from abc import abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from rulebridge.formats.sql.engines.database import Database

#: Seconds for starting, and for stopping.
_PATIENCE = 120


class Server(Database):
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM

    @abstractmethod
    def connect(self) -> Any: ...

    def serve(self, prepare: list[str | Path], serve: list[str | Path]) -> None:
        """Run the command that makes the data folder, start the server, and connect to it."""
        # Servers will not run as root.
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        if as_root:
            shutil.chown(self.folder, "nobody")
        log = self.folder / "server.log"
        output = self.cleanup.enter_context(log.open("wb"))

        def launch(command: list[str | Path]) -> subprocess.Popen[bytes]:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env={"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": str(self.folder)},
                    user="nobody" if as_root else None,
                )
            except OSError as error:
                raise self.failure(error) from None
            self.cleanup.callback(self._stop, process)
            return process

        if launch(prepare).wait() == 0:
            server, deadline = launch(serve), time.monotonic() + _PATIENCE
            while server.poll() is None and time.monotonic() < deadline:
                try:
                    self.connection = self.cleanup.enter_context(closing(self.connect()))
                    return
                except self.errors:
                    time.sleep(0.03)
        raise self.failure("it did not start:\n" + log.read_text("utf-8", "replace")[-1000:])

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        process.send_signal(self.stop_signal)
        try:
            process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()


def program(name: str, *folders: str | Path) -> Path | None:
    """A program on the PATH, or else in one of the folders where packages put it."""
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None
