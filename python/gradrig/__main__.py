"""The entry point of both `gradrig` and `python -m gradrig`."""

import os
import sys

from gradrig._commands import run_command


def main() -> int:
    # Import from the current folder as `python -m` does, however gradrig was started.
    if os.getcwd() not in sys.path and not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.getcwd())
    return run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
