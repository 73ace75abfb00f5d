"""What can go wrong in deploying."""


class DeployError(Exception):
    """Something the user can act on. The message names the file."""


class MergeConflict(DeployError):
    """A variant file with the marks of a merge that is not finished."""


class NewerFormat(DeployError):
    """A variant file that a later release wrote."""
