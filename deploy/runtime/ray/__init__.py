"""Runs the workers as Ray actors. Start at runtime.py."""

import os

# Without this, a call just after shutdown would silently start a new Ray. Ray reads it on import.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

# local_head.py starts Ray with a temporary home directory. This restores the real one in workers.
HOME_VARIABLES, TRUE_HOME = ("HOME", "USERPROFILE"), "FLAPX_TRUE_"
for _name in HOME_VARIABLES:
    if (_value := os.environ.pop(TRUE_HOME + _name, None)) is not None:
        os.environ[_name] = _value
        if not _value:
            del os.environ[_name]
