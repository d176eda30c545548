"""How gnss-sdr and PocketSDR are run, as peers in benchmarks and outside judges in tests."""

import math
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from widelane.gnss import Ephemeris, NavigationFile, Position, Simulator

# gnss-sdr 0.0.17 wraps L5's XB sequence at 10,230 chips, where IS-GPS-705 wraps it at 8,191. That
# spoils part of each code, but it can track these satellites.
L5_PRNS = (1, 2, 4, 7, 10, 11)
L5_RATE_HZ = 12_500_000
# The names of an ephemeris's fields in gnss-sdr's XML, and in ours.
_ORBIT_NAMES = {
    **{"M_0": "m0", "ecc": "e", "sqrtA": "sqrt_a", "OMEGA_0": "omega0", "i_0": "i0"},
    **{"OMEGAdot": "omega_dot", "TGD": "tgd"},
    **{name: name for name in ("delta_n", "omega", "idot", "af0", "af1")},
    **{name: name.lower() for name in ("Cuc", "Cus", "Crc", "Crs", "Cic", "Cis")},
}
_POCKET_NAMES = {"l1ca": "L1CA", "e1": "E1B", "b1c": "B1CD"}


def gnss_sdr_command(
    samples: Path,
    *,
    rate_hz: float,
    folder: Path,
    signal: str = "l1ca",
    prns: Sequence[int] = (),
    max_doppler_hz: int = 5000,
) -> list[str]:
    """Write gnss-sdr's settings to `folder`, and return the command that uses them.

    It reads int16 pairs, and uses no network. It gets a channel for each of `prns`, or else twelve
    channels and the whole sky to search.
    """
    channels = len(prns) or 12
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
        "Channels_1C": {"count": channels},
        "Channels": {"in_acquisition": len(prns) or 1},
        "Acquisition_1C": {
            "implementation": "GPS_L1_CA_PCPS_Acquisition",
            "doppler_max": max_doppler_hz,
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
    sections |= {f"Channel{index}": {"satellite": prn} for index, prn in enumerate(prns)}
    if prns:  # All of them are to be used, however low they are.
        sections["PVT"]["elevation_mask"] = 0
    if signal != "l1ca":
        sections = {name: each for name, each in sections.items() if not name.endswith("_1C")}
    if signal == "e1":
        sections |= {
            "Channels_1B": {"count": channels},
            "Acquisition_1B": {
                "implementation": "Galileo_E1_PCPS_Ambiguous_Acquisition",
                "doppler_max": max_doppler_hz,
                "doppler_step": 50,
                "pfa": 1e-4,
                "bit_transition_flag": "true",
                "blocking": "true",
            },
            "Tracking_1B": {
                "implementation": "Galileo_E1_DLL_PLL_VEML_Tracking",
                "track_pilot": "true",
                "pll_bw_hz": 15,
                "dll_bw_hz": 1,
                "enable_fll_pull_in": "true",
                "fll_bw_hz": 10,
                "pull_in_time_s": 1,
            },
            "TelemetryDecoder_1B": {"implementation": "Galileo_E1B_Telemetry_Decoder"},
        }
    if signal == "l5":
        sections["PVT"]["xml_output_enabled"] = "true"
        sections |= {
            "Channels_L5": {"count": channels},
            "Acquisition_L5": {
                "implementation": "GPS_L5i_PCPS_Acquisition",
                "doppler_max": max_doppler_hz,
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


def run_gnss_sdr(samples: Path, **settings: Any) -> str:
    """What gnss-sdr prints for a file, which is then deleted. It writes beside that file."""
    command = gnss_sdr_command(samples, folder=samples.parent, **settings)
    log = subprocess.check_output(command, cwd=samples.parent, stderr=subprocess.DEVNULL, text=True)
    samples.unlink()
    return log


def errors_enu_m(log: str, truth: Position) -> np.ndarray:
    """[fix, east north up]: how far each position that gnss-sdr printed is from the truth."""
    found = re.findall(r"Lat = (\S+) \[deg\], Long = (\S+) \[deg\], Height = (\S+) \[m\]", log)
    return np.array([truth.offset_enu_m(Position(*map(float, each))) for each in found])


def l5_sky(
    where: Position, start: datetime, *, count: int, tgd: bool, **settings: Any
) -> Simulator:
    """One antenna's L5 from the first `count` of L5_PRNS, with their group delays or without."""
    shared: dict[str, Any] = {"rate_hz": L5_RATE_HZ, "position": where, "start": start, "array": 1}
    built_in = Simulator(satellites=count, **shared).sky
    orbits = [
        replace(orbit, prn=prn, tgd=orbit.tgd if tgd else 0.0)
        for orbit, prn in zip(built_in.ephemerides, L5_PRNS)
    ]
    navigation = NavigationFile(orbits, built_in.ionosphere)
    return Simulator(signal="l5", navigation=navigation, cn0_dbhz=53, **shared, **settings)


def write_samples(path: Path, sky: Simulator, seconds: float) -> None:
    """Write one antenna's samples as gnss-sdr reads them."""
    with path.open("wb") as file:
        file.writelines(piece.tobytes() for piece in sky.pieces(round(seconds * sky.rate_hz)))


def compare_l5_orbits(folder: Path, sent: Sequence[Ephemeris]) -> dict[int, list[str]]:
    """For each orbit and clock that gnss-sdr has decoded, the fields that are not as sent."""
    ours = {ephemeris.prn: ephemeris for ephemeris in sent}
    wrong = {}
    for theirs in ElementTree.parse(folder / "gps_cnav_ephemeris.xml").findall(".//second"):
        has_clock = float(theirs.findtext("toc", "")) != 0
        if has_clock:
            prn = int(theirs.findtext("PRN", ""))
            wrong[prn] = [
                name
                for their_name, name in _ORBIT_NAMES.items()
                if not math.isclose(
                    float(theirs.findtext(their_name, "")), getattr(ours[prn], name)
                )
            ]
    return wrong


def pocket_command(samples: Path, sky: Simulator) -> list[str]:
    """For PocketSDR. It is told which satellites there are, and replays the file in real time."""
    # By default it does not search for codes of over 4 ms.
    samples.with_name("pocket.conf").write_text("max_acq = 10\n")
    command = ["pocket_trk", "-opt", "pocket.conf"]
    for sent in sky.skies:
        prns = ",".join(str(each.prn) for each in sent.ephemerides)
        command += ["-sig", _POCKET_NAMES[sent.signal.name], "-prn", prns]
    options = ["-fmt", "CS16", "-f", str(sky.rate_hz / 1e6), "-fo", "1575.42", "-ti", "0"]
    return [*command, *options, "-log", "pocket.log", str(samples)]
