"""Turns the game's screen into a small gray picture, with OpenCV."""

import cv2
import numpy as np

from actors.envs.sprites import load_sprites
from common.config import EnvConfig

cv2.setNumThreads(1)  # each worker has one core


class Preprocessor:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        top, bottom, left, right = config.crop
        self._crop = np.s_[top:bottom, left:right]
        self.subtracted = np.zeros(config.size, np.uint8)
        if config.subtract_background:
            self.subtracted = self._shrink(load_sprites(config).background[self._crop].astype("u1"))

    def __call__(self, screen: np.ndarray) -> np.ndarray:
        # The game's screen is a transposed view, which OpenCV would first copy, slowly.
        gray = cv2.transpose(cv2.cvtColor(screen[self._crop].swapaxes(0, 1), cv2.COLOR_RGB2GRAY))
        return self.threshold(cv2.absdiff(self._shrink(gray), self.subtracted))

    def threshold(self, pictures: np.ndarray) -> np.ndarray:
        level = self._config.threshold
        return (pictures >= level) * np.uint8(255) if level else pictures

    def _shrink(self, gray: np.ndarray) -> np.ndarray:
        size = self._config.size[::-1]  # OpenCV puts the width first
        return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
