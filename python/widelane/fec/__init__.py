"""Convolutional codes and scramblers."""

from widelane.fec.bits import PACKINGS
from widelane.fec.code import CODES, MODES, ConvolutionalCode
from widelane.fec.decoder import ViterbiDecoder
from widelane.fec.encoder import ConvolutionalEncoder
from widelane.fec.scrambler import SCRAMBLERS, Scrambler
from widelane.fec.soft import INPUT_TYPES

__all__ = [
    "CODES",
    "INPUT_TYPES",
    "MODES",
    "PACKINGS",
    "SCRAMBLERS",
    "ConvolutionalCode",
    "ConvolutionalEncoder",
    "Scrambler",
    "ViterbiDecoder",
]
