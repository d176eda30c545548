"""The GNU Radio blocks of gr-widelane."""

from gnuradio.widelane._array import array_covariance, crpa_beamformer, mvdr_weights
from gnuradio.widelane._coding import convolutional_code, convolutional_encoder, viterbi_decoder
from gnuradio.widelane._dvbt import dvbt_decoder, dvbt_demodulator, dvbt_receiver
from gnuradio.widelane._fft import ofdm_fft
from gnuradio.widelane._gps_acquisition import gps_acquisition
from gnuradio.widelane._gps_display import qtgui_gps_sink
from gnuradio.widelane._gps_parts import correlator_bank, gps_navigation
from gnuradio.widelane._gps_receiver import antijam_gps_receiver
from gnuradio.widelane._gps_simulator import gps_array_simulator
from gnuradio.widelane._gps_sinks import jsonl_sink, nmea_sink, rinex_sink
from gnuradio.widelane._image_sink import image_sink
from gnuradio.widelane._mmwave import near_field_simulator, range_migration_imager, scan_assembler
from gnuradio.widelane._recording import recording_sink, recording_source
from gnuradio.widelane._sar import radar_waveform, range_compression, sar_backprojection
from gnuradio.widelane._sar_sources import phase_history_source, pulse_framer, sar_simulator
from gnuradio.widelane._scramblers import descrambler, scrambler
from gnuradio.widelane._stream_program import stream_program
from gnuradio.widelane._usrp import coherent_usrp_source
from gnuradio.widelane._wifi import wifi_receiver, wifi_transmitter
from gnuradio.widelane.exit_status import exit_on_failure as exit_on_failure

__all__ = [
    "antijam_gps_receiver",
    "array_covariance",
    "coherent_usrp_source",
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
    "image_sink",
    "jsonl_sink",
    "mvdr_weights",
    "near_field_simulator",
    "nmea_sink",
    "ofdm_fft",
    "phase_history_source",
    "pulse_framer",
    "qtgui_gps_sink",
    "radar_waveform",
    "range_compression",
    "range_migration_imager",
    "recording_sink",
    "recording_source",
    "rinex_sink",
    "sar_backprojection",
    "sar_simulator",
    "scan_assembler",
    "scrambler",
    "stream_program",
    "viterbi_decoder",
    "wifi_receiver",
    "wifi_transmitter",
]
