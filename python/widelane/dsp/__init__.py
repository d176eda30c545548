"""Filters, mixing, noise and sample layouts that every area shares. None of it is public."""

__all__: list[str] = []
