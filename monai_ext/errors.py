"""The error that a user can act on."""

from collections.abc import Sequence


class UserError(Exception):
    """Bad input or a bad setting. The message names the file, the cause and the fix, and needs no traceback."""


def raise_all(problems: Sequence[str]) -> None:
    """Raise one error that lists every problem, if there is any."""
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        raise UserError("\n  - ".join([f"{len(problems)} problems:", *problems]))


class Interrupted(UserError):
    """The user or a scheduler stopped the work, and it can be continued."""


def find_user_error(error: BaseException | None) -> UserError | None:
    """The `UserError` that caused `error`. MONAI wraps whatever a config's component or a transform raises."""
    while error is not None and not isinstance(error, UserError):
        error = error.__cause__
    return error
