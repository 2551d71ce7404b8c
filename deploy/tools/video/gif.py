"""Writes a GIF frame by frame. Pillow's own `save_all` would keep every frame in memory."""

from pathlib import Path

import numpy as np
import pygame
from PIL import GifImagePlugin, Image

LEAST_DELAY = 2  # Delays are in 1/100 s, and browsers play anything shorter as 10.
KEEP_FRAME = 1  # This GIF disposal method leaves each frame in place under the next.
TRAILER = b";"
PALETTE_SIZE = 256
RESERVED = 0  # No colour gets this palette entry.
UNCHANGED = RESERVED  # This entry is transparent, so that the previous frame shows through.
CLOSE_DISTANCE = 10  # Colours within this RGB distance (0 to 255 a channel) share an entry.
SCARCE_FROM = 160  # Entries from here on go to the colours that are matched worst.


class GifRecorder:
    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        self._file, self._size, self._rate = path.open("wb"), size, rate
        self._palette = Palette()
        self._frames = self._hundredths = 0
        self._shown = np.full(size[::-1], UNCHANGED, np.uint8)
        self._write_header()

    def add(self, picture: pygame.Surface) -> None:
        # Rounding the total, and not each delay, keeps the true speed: 3, 4, 3 at 30 frames/s.
        self._frames += 1
        delay = round(100 * self._frames / self._rate) - self._hundredths
        if delay < LEAST_DELAY and self._hundredths:
            return
        delay = max(delay, LEAST_DELAY)
        self._hundredths += delay
        entries = self._palette.entries(pygame.surfarray.pixels2d(picture).T)
        changes = Image.fromarray(entries * (entries != self._shown))
        self._shown = entries
        self._file.writelines(
            GifImagePlugin.getdata(
                changes, duration=10 * delay, transparency=UNCHANGED, disposal=KEEP_FRAME
            )
        )

    def close(self) -> None:
        with self._file:
            self._file.write(TRAILER)
            self._file.seek(0)
            self._write_header()  # The header is rewritten with the complete palette.

    def _write_header(self) -> None:
        image = Image.new("P", self._size)
        image.putpalette(self._palette.colors.tobytes())
        self._file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])


def _channels(pixels: np.ndarray) -> np.ndarray:
    return np.column_stack([pixels >> 16, pixels >> 8 & 255, pixels & 255]).astype(np.float32)


class Palette:
    """One palette for a whole GIF, which grows as colours appear.

    A colour keeps its entry, so nothing flickers. Close colours share one, which halves the file.
    """

    def __init__(self) -> None:
        self.colors = np.zeros((PALETTE_SIZE, 3), np.uint8)
        self._used = RESERVED + 1
        self._entries = np.zeros(1 << 24, np.uint8)  # Maps 0xRRGGBB to its entry, or RESERVED.

    def entries(self, pixels: np.ndarray) -> np.ndarray:
        entries = self._entries.take(pixels)
        if not entries.all():
            new, counts = np.unique(pixels[entries == RESERVED], return_counts=True)
            self._learn(new[np.argsort(-counts, kind="stable")])
            entries = self._entries.take(pixels)
        return entries

    def _learn(self, pixels: np.ndarray) -> None:
        """Assigns entries to new colours, commonest first, so that large areas are exact."""
        channels, distances = _channels(pixels), np.full(len(pixels), np.inf)
        for entry in range(RESERVED + 1, PALETTE_SIZE):
            if entry == self._used:
                if not (far := distances > CLOSE_DISTANCE).any():
                    break
                self.colors[entry] = channels[(far if entry < SCARCE_FROM else distances).argmax()]
                self._used += 1
            to_entry = np.linalg.norm(channels - self.colors[entry], axis=1)
            self._entries[pixels[to_entry < distances]] = entry
            distances = np.minimum(distances, to_entry)
