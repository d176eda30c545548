"""Results as JSON."""

import json
import math
from datetime import datetime
from typing import Any


def _plain(value: Any) -> Any:
    """The value with its times as ISO text, and None for numbers that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%S.%fZ}"
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(fields: dict[str, Any]) -> str:
    """The fields as one line of JSON. A number that is not finite becomes null."""
    return json.dumps(_plain(fields))
