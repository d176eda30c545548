"""Batched FFTs with the steps that OFDM puts around them."""

from widelane.ofdm.transform import OfdmTransform

__all__ = ["OfdmTransform"]
