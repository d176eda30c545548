"""Convolutional, Reed-Solomon, LDPC and BCH codes, scramblers, and frames."""

from widelane.fec.code import ConvolutionalCode
from widelane.fec.decoder import ViterbiDecoder
from widelane.fec.encoder import ConvolutionalEncoder
from widelane.fec.frames import FoundFrame, FrameFinder
from widelane.fec.ldpc.bch import BchCode
from widelane.fec.ldpc.code import LdpcCode
from widelane.fec.ldpc.decoder import DecodedWords, LdpcDecoder
from widelane.fec.reed_solomon import ReedSolomonDecoder
from widelane.fec.scrambler import Scrambler
from widelane.settings.fec import (
    CODE_PRESET,
    DECODER_INPUT_TYPE,
    MODE,
    PACKINGS,
    REED_SOLOMON_PRESET,
    SCRAMBLER_PRESET,
)

CODES = CODE_PRESET.choices
INPUT_TYPES = DECODER_INPUT_TYPE.choices
MODES = MODE.choices
REED_SOLOMON_CODES = REED_SOLOMON_PRESET.choices
SCRAMBLERS = SCRAMBLER_PRESET.choices

__all__ = [
    "CODES",
    "INPUT_TYPES",
    "MODES",
    "PACKINGS",
    "REED_SOLOMON_CODES",
    "SCRAMBLERS",
    "BchCode",
    "ConvolutionalCode",
    "ConvolutionalEncoder",
    "DecodedWords",
    "FoundFrame",
    "FrameFinder",
    "LdpcCode",
    "LdpcDecoder",
    "ReedSolomonDecoder",
    "Scrambler",
    "ViterbiDecoder",
]
