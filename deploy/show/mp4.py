"""Writes an H.264 video frame by frame, with the FFmpeg that comes inside PyAV."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pygame


class Mp4Recorder:
    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        # With its index first, a browser can play the file before it has all of it.
        self._file = av.open(str(path.absolute()), "w", "mp4", options={"movflags": "faststart"})
        self._stream = self._file.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"crf": "20", "preset": "veryfast"}
        )
        encoder = self._stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt = "yuv420p"  # the one that every player knows

    def add(self, picture: pygame.Surface) -> None:
        pixels = pygame.surfarray.pixels2d(picture).T[..., np.newaxis].view(np.uint8)
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(pixels, "bgra")))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._stream.encode(None))  # the frames that the encoder held back
