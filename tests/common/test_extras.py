import shlex
import sys
import tomllib

import pytest

from common import text
from common.errors import InputError
from common.plugins import require
from tests.e2e.harness import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev", "peers"}))
def test_a_missing_extra_gives_the_command_for_this_python(extra):
    with pytest.raises(InputError, match=f"{extra} extra") as refusal:
        require("not_installed", extra)
    words = shlex.split(str(refusal.value).partition("run: ")[2], posix=False)
    command = [word.strip("'\"") for word in words]
    assert command == [sys.executable, "-m", "pip", "install", *EXTRAS[extra]]


@pytest.mark.parametrize(
    ("word", "typed"),
    [(r"C:\runs\a-1", r"C:\runs\a-1"), (r"my runs\a", r'"my runs\a"'), ("av>=14", '"av>=14"')],
)
def test_words_are_quoted_for_windows_shells(word, typed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        quoted = text.quote(word)
    assert quoted == typed
