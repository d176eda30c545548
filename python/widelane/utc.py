"""Dates and times that users give, checked and brought to UTC."""

from datetime import UTC, datetime

from widelane.errors import InputError

FIRST_YEAR = 1980  # GPS time begins then
LAST_YEAR = 2199  # any later year is taken for a slip of the keyboard


def parse_utc(text: str) -> datetime:
    """Read an ISO 8601 time. Without a zone it is UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
    except ValueError:
        raise InputError(f"{text!r} is not an ISO time such as 2026-06-01T12:00:00") from None
    return as_utc(moment)


def as_utc(moment: datetime) -> datetime:
    """The same moment in UTC. One without a zone is taken to be in UTC already."""
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise InputError(f"the time must be from {FIRST_YEAR} to {LAST_YEAR}, not in {moment.year}")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
