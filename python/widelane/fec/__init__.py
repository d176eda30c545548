"""Convolutional codes and scramblers."""

from widelane.fec._bits import PACKINGS
from widelane.fec._code import CODES, MODES, ConvolutionalCode
from widelane.fec._decoder import ViterbiDecoder
from widelane.fec._encoder import ConvolutionalEncoder
from widelane.fec._scrambler import SCRAMBLERS, Scrambler
from widelane.fec._soft import INPUT_TYPES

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
