"""One palette for a whole GIF, which grows as colours appear.

A colour keeps its entry, so nothing flickers. Close colours share one, which halves the file.
"""

import numpy as np

SIZE = 256
RESERVED = 0  # no colour gets this entry
CLOSE = 10  # distance in RGB, each from 0 to 255
SCARCE_FROM = 160  # the last entries go to the colours that are served worst


def _channels(pixels: np.ndarray) -> np.ndarray:
    return np.column_stack([pixels >> 16, pixels >> 8 & 255, pixels & 255]).astype(np.float32)


class Palette:
    def __init__(self) -> None:
        self.colors = np.zeros((SIZE, 3), np.uint8)
        self._used = RESERVED + 1
        self._entries = np.zeros(1 << 24, np.uint8)  # by 0xRRGGBB; RESERVED until first met

    def entries(self, pixels: np.ndarray) -> np.ndarray:
        entries = self._entries.take(pixels)
        if not entries.all():
            new, counts = np.unique(pixels[entries == RESERVED], return_counts=True)
            self._learn(new[np.argsort(-counts, kind="stable")])
            entries = self._entries.take(pixels)
        return entries

    def _learn(self, pixels: np.ndarray) -> None:
        """The commonest come first, so that large areas get their exact colour."""
        channels, distances = _channels(pixels), np.full(len(pixels), np.inf)
        for entry in range(RESERVED + 1, SIZE):
            if entry == self._used:
                if not (far := distances > CLOSE).any():
                    break
                self.colors[entry] = channels[(far if entry < SCARCE_FROM else distances).argmax()]
                self._used += 1
            to_entry = np.linalg.norm(channels - self.colors[entry], axis=1)
            self._entries[pixels[to_entry < distances]] = entry
            distances = np.minimum(distances, to_entry)
