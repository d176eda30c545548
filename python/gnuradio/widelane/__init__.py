"""The GNU Radio blocks of gr-widelane."""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from gnuradio.widelane.array import array_covariance, crpa_beamformer, mvdr_weights
    from gnuradio.widelane.base.exit_status import exit_on_failure as exit_on_failure
    from gnuradio.widelane.coding.convolutional import (
        convolutional_code,
        convolutional_encoder,
        viterbi_decoder,
    )
    from gnuradio.widelane.coding.frames import frame_finder, pdu_descrambler, reed_solomon_decoder
    from gnuradio.widelane.coding.ldpc import ldpc_decoder
    from gnuradio.widelane.coding.scramblers import descrambler, scrambler
    from gnuradio.widelane.dvbt import (
        dvbt_decoder,
        dvbt_demodulator,
        dvbt_receiver,
        dvbt_transmitter,
    )
    from gnuradio.widelane.gps.acquisition import gps_acquisition
    from gnuradio.widelane.gps.correlator import correlator_bank
    from gnuradio.widelane.gps.display import qtgui_gps_sink
    from gnuradio.widelane.gps.navigation import gps_navigation
    from gnuradio.widelane.gps.receiver import antijam_gps_receiver
    from gnuradio.widelane.gps.simulator import gps_array_simulator
    from gnuradio.widelane.gps.sinks import jsonl_sink, nmea_sink, rinex_sink, rtcm_sink
    from gnuradio.widelane.io.kraken import kraken_source
    from gnuradio.widelane.io.recording import recording_sink, recording_source
    from gnuradio.widelane.io.usrp import coherent_usrp_source
    from gnuradio.widelane.ofdm import ofdm_fft
    from gnuradio.widelane.radar.backprojection import sar_backprojection
    from gnuradio.widelane.radar.compression import radar_waveform, range_compression
    from gnuradio.widelane.radar.image_sink import image_sink
    from gnuradio.widelane.radar.mmwave import (
        near_field_simulator,
        range_migration_imager,
        scan_assembler,
    )
    from gnuradio.widelane.radar.sar_sources import (
        phase_history_source,
        pulse_framer,
        sar_simulator,
    )
    from gnuradio.widelane.stream.program import stream_program
    from gnuradio.widelane.wifi import wifi_receiver, wifi_transmitter
else:
    __getattr__, __dir__ = import_on_use(__name__)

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
    "dvbt_transmitter",
    "frame_finder",
    "gps_acquisition",
    "gps_array_simulator",
    "gps_navigation",
    "image_sink",
    "jsonl_sink",
    "kraken_source",
    "ldpc_decoder",
    "mvdr_weights",
    "near_field_simulator",
    "nmea_sink",
    "ofdm_fft",
    "pdu_descrambler",
    "phase_history_source",
    "pulse_framer",
    "qtgui_gps_sink",
    "radar_waveform",
    "range_compression",
    "range_migration_imager",
    "recording_sink",
    "recording_source",
    "reed_solomon_decoder",
    "rinex_sink",
    "rtcm_sink",
    "sar_backprojection",
    "sar_simulator",
    "scan_assembler",
    "scrambler",
    "stream_program",
    "viterbi_decoder",
    "wifi_receiver",
    "wifi_transmitter",
]
