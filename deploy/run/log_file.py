"""Keeps the latest log messages of a run's latest starts in its logs/ folder."""

import logging
from collections import deque

from common.storage import Folder

FILE_PATTERN = r"(\d{6})\.log"
MESSAGES_KEPT, LONGEST_MESSAGE, STARTS_KEPT = 2000, 8000, 20


class LogFile(logging.Handler):
    """A log handler that rewrites its whole file, since an object store cannot append."""

    def __init__(self, run: Folder, start: int) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._folder = run / "logs"
        self._file = f"{start:06d}.log"
        self._messages: deque[str] = deque(maxlen=MESSAGES_KEPT)
        self._saved = ""

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(self.format(record)[-LONGEST_MESSAGE:] + "\n")

    def save(self) -> None:
        text = "".join(self._messages.copy())
        if text != self._saved:
            self._folder.write(self._file, text.encode(errors="backslashreplace"))
            self._saved = text
            for name in self._folder.names(FILE_PATTERN)[:-STARTS_KEPT]:
                self._folder.remove(name)
