"""The one kind of error that is shown as a message instead of a traceback."""

import errno

RESUME = "run the command again: finished fits are kept."


class UserError(Exception):
    """Something the user can put right. The message names the file, line and cause."""


def explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. Lower --jobs, or choose --preset fast, and {RESUME}"
    if isinstance(error, OSError) and error.filename:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return f"{error.filename}: {error.strerror}." + f" Make room, and {RESUME}" * full
    return str(error)
