"""Writes a GIF frame by frame. Pillow's own `save_all` would keep every frame in memory."""

from pathlib import Path

import numpy as np
import pygame
from PIL import GifImagePlugin, Image

from deploy.show.palette import RESERVED, Palette

UNCHANGED = RESERVED  # transparent, so that the frame before shows through
LEAST_DELAY = 2  # in 1/100 s; browsers play anything shorter as 10
KEEP_FRAME = 1  # GIF's disposal method
TRAILER = b";"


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
            self._write_header()  # again, now that the palette is complete

    def _write_header(self) -> None:
        image = Image.new("P", self._size)
        image.putpalette(self._palette.colors.tobytes())
        self._file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
