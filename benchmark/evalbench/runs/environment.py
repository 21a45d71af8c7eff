"""What a run ran on, for its record."""

import json
import os
import platform
import subprocess
from importlib import metadata

import cv2
import numpy as np
import torch

from evalbench.source import PACKAGE
from evalbench.version import __version__

COMMIT_VARIABLE = "EVALBENCH_COMMIT"  # a sweep's frozen copy of the source has no repository


def versions() -> dict[str, str]:
    return {
        "evalbench": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
        "system": f"{platform.system()} {platform.machine()}",
    }


def commit() -> str | None:
    """Of the checkout, or of the repository that pip installed from. A plain wheel has none."""
    if COMMIT_VARIABLE in os.environ:
        return os.environ[COMMIT_VARIABLE] or None
    checkout = PACKAGE.parents[1]
    try:
        if (checkout / ".git").exists():
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            answer = subprocess.run(describe, cwd=checkout, capture_output=True, text=True)
            return answer.stdout.strip() or None
        origin = metadata.distribution("evalbench-seg").read_text("direct_url.json") or "{}"
        return json.loads(origin).get("vcs_info", {}).get("commit_id", "")[:12] or None
    except (OSError, metadata.PackageNotFoundError):
        return None
