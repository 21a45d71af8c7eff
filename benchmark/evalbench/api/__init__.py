"""The command line's jobs as functions. Each imports what it needs only when it is called."""

import os

PathLike = str | os.PathLike[str]
