"""How gnss-sdr is run, as the peer in benchmarks and the outside judge in tests."""

from collections.abc import Sequence
from pathlib import Path


def gnss_sdr_command(
    samples: Path, *, rate_hz: float, folder: Path, l5_prns: Sequence[int] = ()
) -> list[str]:
    """Twelve L1 C/A channels, or one for each of `l5_prns`, on int16 pairs, with no network."""
    sections: dict[str, dict[str, object]] = {
        "GNSS-SDR": {"internal_fs_sps": int(rate_hz), "telecommand_enabled": "false"},
        "SignalSource": {
            "implementation": "File_Signal_Source",
            "filename": samples,
            "item_type": "ishort",
            "sampling_frequency": int(rate_hz),
        },
        "SignalConditioner": {"implementation": "Signal_Conditioner"},
        "DataTypeAdapter": {"implementation": "Ishort_To_Complex"},
        "InputFilter": {"implementation": "Pass_Through"},
        "Resampler": {"implementation": "Pass_Through"},
        "Channels_1C": {"count": 12},
        "Channels": {"in_acquisition": 1},
        "Acquisition_1C": {
            "implementation": "GPS_L1_CA_PCPS_Acquisition",
            "doppler_max": 5000,
            "doppler_step": 250,
            "max_dwells": 4,
            "pfa": 1e-4,
            "blocking": "true",
        },
        "Tracking_1C": {
            "implementation": "GPS_L1_CA_DLL_PLL_Tracking",
            "pll_bw_hz": 30,
            "dll_bw_hz": 2,
            "enable_fll_pull_in": "true",
            "pull_in_time_s": 2,
        },
        "TelemetryDecoder_1C": {"implementation": "GPS_L1_CA_Telemetry_Decoder"},
        "Observables": {"implementation": "Hybrid_Observables"},
        "PVT": {
            "implementation": "RTKLIB_PVT",
            "positioning_mode": "Single",
            "iono_model": "Broadcast",
            "trop_model": "Saastamoinen",
            "output_rate_ms": 100,
            "display_rate_ms": 500,
            "output_enabled": "false",
            "flag_rtcm_server": "false",
            "enable_monitor": "false",
        },
        "Monitor": {"enable_monitor": "false"},
    }
    if l5_prns:
        sections = {name: each for name, each in sections.items() if not name.endswith("_1C")}
        sections |= {f"Channel{index}": {"satellite": prn} for index, prn in enumerate(l5_prns)}
        sections["PVT"] |= {"xml_output_enabled": "true", "elevation_mask": 0}
        sections |= {
            "Channels_L5": {"count": len(l5_prns)},
            "Channels": {"in_acquisition": len(l5_prns)},
            "Acquisition_L5": {
                "implementation": "GPS_L5i_PCPS_Acquisition",
                "doppler_max": 5000,
                "doppler_step": 50,
                "pfa": 1e-3,
                "bit_transition_flag": "true",
                "blocking": "true",
            },
            "Tracking_L5": {
                "implementation": "GPS_L5_DLL_PLL_Tracking",
                "track_pilot": "true",
                "pll_bw_hz": 50,
                "dll_bw_hz": 2,
                "enable_fll_pull_in": "true",
                "fll_bw_hz": 10,
                "pull_in_time_s": 1,
            },
            "TelemetryDecoder_L5": {"implementation": "GPS_L5_Telemetry_Decoder"},
        }
    lines = [f"{name}.{key}={value}" for name, s in sections.items() for key, value in s.items()]
    (folder / "gnss-sdr.conf").write_text("\n".join(["[GNSS-SDR]", *lines, ""]))
    return [
        "gnss-sdr",
        f"--config_file={folder / 'gnss-sdr.conf'}",
        f"--log_dir={folder}",
        "--keyboard=false",
    ]
