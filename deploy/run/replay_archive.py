"""replay/: the saved pages of replay, and the index that commits them."""

import logging
from collections.abc import Callable

from pydantic import BaseModel, ValidationError

from common.formats import FORMAT, Checksum, Versioned
from common.storage import Folder
from replay.snapshots import Page

INDEX_PATTERN = r"index-(\d{6})\.json"
PAGE_PATTERN = r"\d{12,}-[0-9a-f]{12}\.msgpack"

log = logging.getLogger("flapx")


class SavedPage(BaseModel):
    first: int
    end: int
    checksum: Checksum

    @property
    def file(self) -> str:
        return f"{self.first:012d}-{self.checksum.sha256[:12]}.msgpack"


class Index(Versioned):
    format: int = FORMAT
    pages: list[SavedPage]


class ReplayArchive:
    """For one thread at a time."""

    def __init__(self, run: Folder, start: int) -> None:
        # By start, so that a late write from a replaced driver cannot take this one's place.
        self._index = f"index-{start:06d}.json"
        self._folder = run / "replay"
        self._pages: list[SavedPage] = []
        """Those that the live replay server continues from."""

    def restore(self, take_page: Callable[[bytes], object]) -> int:
        """Hands a new server the saved pages, up to any that is damaged or refused.

        Returns how many.
        """
        self._pages = []
        if not (indexes := self._folder.names(INDEX_PATTERN)):
            return 0
        try:
            for page in Index.parse(self._folder.read(indexes[-1]), self._folder).pages:
                data = self._folder.read(page.file)
                if Checksum.of(data) != page.checksum or not take_page(data):
                    raise FileNotFoundError(page.file)
                self._pages.append(page)
        except FileNotFoundError, ValidationError:
            log.warning("the saved replay is damaged; %d pages of it are used", len(self._pages))
        return len(self._pages)

    def save(self, export: Callable[[int], Page | None]) -> None:
        """Writes the pages that are new since last time, and drops those that replay has."""
        pages, goal, earlier_files = self._pages.copy(), None, self._folder.names()
        if not {page.file for page in pages} <= set(earlier_files):  # someone has removed them
            pages = []
        try:
            while page := export(pages[-1].end if pages else 0):
                saved = SavedPage(
                    first=page.frames.start, end=page.frames.stop, checksum=Checksum.of(page.data)
                )
                self._folder.write(saved.file, page.data)
                if pages and pages[-1].end != saved.first:  # replay has turned over since
                    pages = []
                pages = [old for old in pages if old.end > page.stored_frames.start] + [saved]
                goal = goal or page.stored_frames.stop  # or a fast run would never be done
                if saved.end >= goal:
                    break
        except OSError:  # on a full disk, leave the room to checkpoints
            self._remove_all_but(earlier_files)
            raise
        if pages != self._pages or (pages and self._index not in earlier_files):
            self._folder.write(self._index, Index(pages=pages).model_dump_json().encode())
            self._pages = pages
            self._remove_all_but([self._index, *(page.file for page in pages)])

    def _remove_all_but(self, files: list[str]) -> None:
        for name in set(self._folder.names(f"{INDEX_PATTERN}|{PAGE_PATTERN}")) - set(files):
            self._folder.remove(name)
