"""The `segclr-oct` command. It checks arguments and chooses configs; nothing heavy loads before a command runs."""

import sys
from collections.abc import Sequence

from monai_ext.cli import commands
from monai_ext.cli.arguments import parse
from monai_ext.cli.start_up import EXTRAS, import_monai
from monai_ext.errors import UserError

LEAN_COMMANDS = (commands.check, commands.datalist, commands.evaluate, commands.predict)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        command, arguments = parse(sys.argv[1:] if argv is None else argv)
        # A setting that names a component may name one that needs an extra.
        lean = command in LEAN_COMMANDS and not any(mark in str(arguments) for mark in ("_target_", "$"))
        import_monai(without=EXTRAS if lean else ())
        return command(**arguments) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Run the same command to continue.", file=sys.stderr)
        return 130
