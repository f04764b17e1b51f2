"""The check on each line, which covers the lines before it too. It finds damage, and proves nothing of the sender."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

EXPORT_VERSION = 1
VERSION_KEY = "whilom_export"
CHECKSUM_KEY = "check"
END_LINE_TYPE = "end"


def line_checksum(values: Mapping[str, Any], check_before: str) -> str:
    """Of the values and not their spelling, so that a file which was only saved again still passes."""
    written = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256((check_before + written).encode()).hexdigest()[:8]
