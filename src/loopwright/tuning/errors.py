from loopwright.ir.errors import LoopwrightError


class UsageError(LoopwrightError):
    """The request itself is wrong, whatever the program does."""
