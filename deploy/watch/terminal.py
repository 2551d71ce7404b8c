"""Prints users' text as it is, above a live display or as plain lines."""

from contextlib import suppress

from rich.console import Console


class Terminal(Console):
    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)

    def say(self, text: str, style: str | None = None) -> None:
        with suppress(OSError):  # a closed terminal must not keep a run from saving
            if self.is_interactive:
                self.print(text, style=style, soft_wrap=True)
            else:
                print(text, flush=True)
