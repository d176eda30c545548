"""The GNU Radio blocks of gr-widelane."""

from gnuradio.widelane._array import array_covariance, crpa_beamformer, mvdr_weights
from gnuradio.widelane._coding import convolutional_code, convolutional_encoder, viterbi_decoder
from gnuradio.widelane._dvbt import dvbt_decoder, dvbt_demodulator, dvbt_receiver
from gnuradio.widelane._fft import ofdm_fft
from gnuradio.widelane._gps_parts import correlator_bank, gps_acquisition, gps_navigation
from gnuradio.widelane._gps_receiver import antijam_gps_receiver
from gnuradio.widelane._scramblers import descrambler, scrambler
from gnuradio.widelane._sources import gps_array_simulator, recording_source

__all__ = [
    "antijam_gps_receiver",
    "array_covariance",
    "convolutional_code",
    "convolutional_encoder",
    "correlator_bank",
    "crpa_beamformer",
    "descrambler",
    "dvbt_decoder",
    "dvbt_demodulator",
    "dvbt_receiver",
    "gps_acquisition",
    "gps_array_simulator",
    "gps_navigation",
    "mvdr_weights",
    "ofdm_fft",
    "recording_source",
    "scrambler",
    "viterbi_decoder",
]
