"""Convolutional codes and scramblers."""

from widelane.fec.code import ConvolutionalCode
from widelane.fec.decoder import ViterbiDecoder
from widelane.fec.encoder import ConvolutionalEncoder
from widelane.fec.scrambler import Scrambler
from widelane.settings.fec import CODE_PRESET, DECODER_INPUT_TYPE, MODE, PACKINGS, SCRAMBLER_PRESET

CODES = CODE_PRESET.choices
INPUT_TYPES = DECODER_INPUT_TYPE.choices
MODES = MODE.choices
SCRAMBLERS = SCRAMBLER_PRESET.choices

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
