"""Saves replay as pages in a run's replay/ folder, with an index that commits them."""

import logging
from collections.abc import Callable

from pydantic import BaseModel, ValidationError

from common.formats import FORMAT, Checksum, Versioned
from common.storage import Folder
from replay.snapshots import Page

INDEX_PATTERN = r"index-(\d{6})\.json"
PAGE_PATTERN = r"\d{12,}-[0-9a-f]{12}\.msgpack"

log = logging.getLogger("flapx")


class ReplayArchive:
    """Saves and restores a run's replay. It is not thread-safe."""

    def __init__(self, run: Folder, start: int) -> None:
        # Each start has its own index, so that a replaced driver's late write cannot clobber it.
        self._index = f"index-{start:06d}.json"
        self._folder = run / "replay"
        self._pages: list[SavedPage] = []
        """The saved pages that the live replay server's contents continue from."""

    def restore(self, take_page: Callable[[bytes], object]) -> int:
        """Feeds pages to a new server until one is damaged or refused, and returns the count."""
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
        """Writes the pages added since the last save, and deletes those that replay evicted."""
        pages, goal, earlier_files = self._pages.copy(), None, self._folder.names()
        if not {page.file for page in pages} <= set(earlier_files):  # Someone has deleted pages.
            pages = []
        try:
            while page := export(pages[-1].end if pages else 0):
                saved = SavedPage(
                    first=page.frames.start, end=page.frames.stop, checksum=Checksum.of(page.data)
                )
                self._folder.write(saved.file, page.data)
                if pages and pages[-1].end != saved.first:  # Replay has evicted the frames between.
                    pages = []
                pages = [old for old in pages if old.end > page.stored_frames.start] + [saved]
                goal = goal or page.stored_frames.stop  # A fixed goal lets a fast run's save end.
                if saved.end >= goal:
                    break
        except OSError:  # On a full disk, leave the space for checkpoints.
            self._remove_all_but(earlier_files)
            raise
        if pages != self._pages or (pages and self._index not in earlier_files):
            self._folder.write(self._index, Index(pages=pages).model_dump_json().encode())
            self._pages = pages
            self._remove_all_but([self._index, *(page.file for page in pages)])

    def _remove_all_but(self, files: list[str]) -> None:
        for name in set(self._folder.names(f"{INDEX_PATTERN}|{PAGE_PATTERN}")) - set(files):
            self._folder.remove(name)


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
