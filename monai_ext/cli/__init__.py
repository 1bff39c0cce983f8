"""The `segclr-oct` command. It checks arguments and chooses configs; nothing heavy loads before a command runs."""

import sys
from collections.abc import Sequence

from monai_ext.cli.arguments import parse
from monai_ext.errors import UserError


def main(argv: Sequence[str] | None = None) -> int:
    try:
        command, arguments = parse(sys.argv[1:] if argv is None else argv)
        return command(**arguments) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Run the same command to continue.", file=sys.stderr)
        return 130
