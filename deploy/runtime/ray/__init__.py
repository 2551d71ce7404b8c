"""Runs the workers as Ray actors. Start at runtime.py."""

import os

# Or a call that comes just after shutdown would quietly start a whole new Ray. Read at import.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

# A private Ray starts with a false home: see private_head.py. Its workers get the true one back.
HOME_VARIABLES, TRUE_HOME = ("HOME", "USERPROFILE"), "FLAPX_TRUE_"
for _name in HOME_VARIABLES:
    if (_value := os.environ.pop(TRUE_HOME + _name, None)) is not None:
        os.environ[_name] = _value
        if not _value:
            del os.environ[_name]
