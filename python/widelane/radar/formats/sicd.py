"""Sensor Independent Complex Data (NGA.STND.0024), through sarkit."""

from datetime import UTC, datetime
from typing import Any, BinaryIO

import numpy as np
from numpy.polynomial import polynomial

from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.radar.common.files import import_sarkit
from widelane.radar.common.image import Image

_NAMESPACE = "urn:SICD:1.3.0"
_WIDTH_OF_UNIFORM = 0.8859  # the half-power width of a sinc, times its band
_PATH_ORDER, _SURFACE_ORDER, _LATTICE = 5, 2, 5  # of the polynomials, and the points to fit
_CLASSES = {"U": "UNCLASSIFIED", "R": "RESTRICTED", "C": "CONFIDENTIAL", "S": "SECRET", "T": "TOP"}


class _Layout:
    """The image, turned by right angles until its row number grows away from the radar.

    `rows` and `columns` are directions in the local frame. `offsets_m` has each one's distances
    from the middle pixel, which is at `middle_m`.
    """

    def __init__(self, image: Image) -> None:
        assert image.collection
        self.collection = image.collection
        x_m, y_m = image.axes["x"], image.axes["y"]
        self.middle_m = np.array([x_m[len(x_m) // 2], y_m[len(y_m) // 2], self.collection.ground_m])
        time_s, _, _ = self.collection.support(self.middle_m)
        path_m = self.collection.positions_m.T
        look = self.middle_m - [np.interp(time_s, self.collection.times_s, each) for each in path_m]
        self.axes = (0, 1) if abs(look[0]) >= abs(look[1]) else (1, 0)
        self.rows = np.eye(3)[self.axes[0]] * (1 if look[self.axes[0]] > 0 else -1)
        self.columns = np.cross([0, 0, 1], self.rows)
        self.signs = [int(self.rows.sum()), int(self.columns.sum())]
        by_axis = image.as_xyz()[..., 0].transpose(self.axes)
        self.values = by_axis[:: self.signs[0], :: self.signs[1]]
        self.steps_m = [image.step_m("xy"[axis]) for axis in self.axes]
        self.offsets_m = [
            sign * ((x_m, y_m)[axis] - self.middle_m[axis])[::sign]
            for axis, sign in zip(self.axes, self.signs)
        ]

    def point_m(self, down_m: float, across_m: float) -> np.ndarray:
        return self.middle_m + down_m * self.rows + across_m * self.columns

    def support(self, down_m: float, across_m: float) -> tuple[float, np.ndarray, np.ndarray]:
        """A pixel's middle time, and its band's middle and width along the rows and columns."""
        time_s, low, high = self.collection.support(self.point_m(down_m, across_m))
        order = list(self.axes)
        return time_s, (low + high)[order] / 2 * self.signs, (high - low)[order]

    def corners_m(self) -> list[tuple[float, float]]:
        down_m, across_m = self.offsets_m
        return [(down_m[i], across_m[j]) for i, j in ((0, 0), (0, -1), (-1, -1), (-1, 0))]

    def fitted(self) -> np.ndarray:
        """The middle time and the two bands' middles, each as a polynomial of a pixel's offsets."""
        reaches_m = [max(np.abs(each).max(), 1e-9) for each in self.offsets_m]
        sides = [np.linspace(each[0], each[-1], _LATTICE) for each in self.offsets_m]
        down_m, across_m = (each.ravel() for each in np.meshgrid(*sides))
        values = [np.hstack(self.support(*pixel)[:2]) for pixel in zip(down_m, across_m)]
        terms = polynomial.polyvander2d(
            down_m / reaches_m[0], across_m / reaches_m[1], [_SURFACE_ORDER] * 2
        )
        scaled = np.linalg.lstsq(terms, np.array(values), rcond=None)[0]
        powers = np.arange(_SURFACE_ORDER + 1)
        scales = np.outer(reaches_m[0] ** powers, reaches_m[1] ** powers)
        return scaled.T.reshape(3, *scales.shape) / scales


def check_sicd(image: Image) -> None:
    """Refuse an image that SICD cannot describe. Its values do not matter."""
    import_sarkit("SICD")
    if image.collection is None or image.values.ndim != 2 or not np.iscomplexobj(image.values):
        raise InputError("SICD holds only a complex SAR image of one look")
    if image.provenance.origin is None:
        raise InputError("SICD needs a place on Earth, and the pulses have no origin there")
    if image.collection.oddity:
        raise InputError(f"SICD cannot describe this image, since {image.collection.oddity}")
    if not np.ptp(image.collection.times_s) > 0 or min(image.values.shape) < 2:
        raise InputError("SICD needs two pulses or more, and two pixels along each side")
    layout = _Layout(image)
    if image.collection.positions_m[:, 2].mean() <= image.collection.ground_m:
        raise InputError("SICD needs an antenna above the ground")
    for axis, step_m, width in zip(layout.axes, layout.steps_m, layout.support(0, 0)[2]):
        if step_m * width > 1:
            raise InputError(
                f"SICD needs pixels as fine as the resolution, which along {'xy'[axis]} is "
                f"{1 / width:.3g} m"
            )


def _direction(layout: _Layout, side: int, centres: np.ndarray, to_earth: np.ndarray) -> Any:
    """Grid/Row or Grid/Col. `centres` is the polynomial of the band's middle."""
    step_m, width = layout.steps_m[side], layout.support(0, 0)[2][side]
    offsets = centres.copy()
    offsets[0, 0] = 0
    down_m, across_m = np.transpose(layout.corners_m())
    at_corners = polynomial.polyval2d(down_m, across_m, offsets)
    low, high = at_corners.min() - width / 2, at_corners.max() + width / 2
    if max(-low, high) > 0.5 / step_m:  # the band wraps round
        low, high = -0.5 / step_m, 0.5 / step_m
    return {
        "UVectECF": (layout.rows, layout.columns)[side] @ to_earth,
        "SS": step_m,
        "ImpRespWid": _WIDTH_OF_UNIFORM / width,
        "Sgn": -1,
        "ImpRespBW": width,
        "KCtr": centres[0, 0],
        "DeltaK1": low,
        "DeltaK2": high,
        "DeltaKCOAPoly": offsets,
    }


def _metadata(image: Image, layout: _Layout, fitted: np.ndarray) -> dict[str, Any]:
    provenance, collection = image.provenance, layout.collection
    assert provenance.origin
    origin_m, to_earth = provenance.origin.ecef_m(), provenance.origin.enu_axes()

    def place(down_m: float, across_m: float) -> list[float]:
        position = Position.from_ecef(origin_m + layout.point_m(down_m, across_m) @ to_earth)
        return [position.lat_deg, position.lon_deg, position.height_m]

    first_s, duration_s = collection.times_s[0], float(np.ptp(collection.times_s))
    order = min(_PATH_ORDER, len(collection.times_s) - 1)
    path = (
        polynomial.polyfit(collection.times_s - first_s, collection.positions_m, order) @ to_earth
    )
    path[0] += origin_m
    middle_times = fitted[0].copy()
    middle_times[0, 0] -= first_s
    size = dict(zip(("NumRows", "NumCols"), layout.values.shape))
    corners = np.array([place(*corner)[:2] for corner in layout.corners_m()])
    low_hz, high_hz = collection.band_hz
    autofocus = "GLOBAL" if image.correction else "NO"
    return {
        "CollectionInfo": {
            "CollectorName": provenance.collector or "UNKNOWN",
            "CoreName": "UNKNOWN",
            "CollectType": "MONOSTATIC",
            "RadarMode": {"ModeType": "STRIPMAP" if collection.beam else "SPOTLIGHT"},
            "Classification": provenance.classification or "UNCLASSIFIED",
        },
        "ImageData": {
            "PixelType": "RE32F_IM32F",
            **size,
            "FirstRow": 0,
            "FirstCol": 0,
            "FullImage": size,
            "SCPPixel": [int(np.abs(each).argmin()) for each in layout.offsets_m],
        },
        "GeoData": {
            "EarthModel": "WGS_84",
            "SCP": {"ECF": origin_m + layout.middle_m @ to_earth, "LLH": place(0, 0)},
            "ImageCorners": corners,
        },
        "Grid": {
            "ImagePlane": "GROUND",
            "Type": "PLANE",
            "TimeCOAPoly": middle_times if collection.beam else middle_times[:1, :1],
            "Row": _direction(layout, 0, fitted[1], to_earth),
            "Col": _direction(layout, 1, fitted[2], to_earth),
        },
        "Timeline": {
            "CollectStart": datetime.fromtimestamp(provenance.start_s + first_s, UTC),
            "CollectDuration": duration_s,
        },
        "Position": {"ARPPoly": path},
        "RadarCollection": {
            "TxFrequency": {"Min": low_hz, "Max": high_hz},
            "TxPolarization": "UNKNOWN",
            "RcvChannels": {
                "@size": 1,
                "ChanParameters": [{"@index": 1, "TxRcvPolarization": "UNKNOWN"}],
            },
            "Area": {"Corner": np.c_[corners, np.full(4, place(0, 0)[2])]},
        },
        "ImageFormation": {
            "RcvChanProc": {"NumChanProc": 1, "ChanIndex": [1]},
            "TxRcvPolarizationProc": "UNKNOWN",
            "TStartProc": 0.0,
            "TEndProc": duration_s,
            "TxFrequencyProc": {"MinProc": low_hz, "MaxProc": high_hz},
            "ImageFormAlgo": "OTHER",
            "STBeamComp": "NO",
            "ImageBeamComp": "NO",
            "AzAutofocus": autofocus,
            "RgAutofocus": autofocus,
        },
    }


def _security_letter(classification: str) -> str:
    for letter, word in _CLASSES.items():
        if classification.upper().split("/")[0].split()[0] in (letter, word):
            return letter
    raise InputError(f"the classification {classification!r} has no letter in NITF")


def write_sicd(file: BinaryIO, image: Image) -> None:
    check_sicd(image)
    import lxml.etree
    from sarkit import sicd

    layout = _Layout(image)
    fitted = layout.fitted()
    root = sicd.ElementWrapper(
        lxml.etree.Element(f"{{{_NAMESPACE}}}SICD", nsmap={None: _NAMESPACE})
    )
    root.from_dict(_metadata(image, layout, fitted))
    tree = root.elem.getroottree()
    root["SCPCOA"] = sicd.compute_scp_coa(tree)
    security = {"security": {"clas": _security_letter(root["CollectionInfo"]["Classification"])}}
    metadata = sicd.NitfMetadata(
        xmltree=tree,
        file_header_part={"ostaid": "widelane", **security},
        im_subheader_part={"isorce": "UNKNOWN", **security},
        de_subheader_part=security,
    )
    # SICD has the band's middle, KCtr, taken off.
    down, across = (
        np.exp(-2j * np.pi * centres[0, 0] * offsets_m).astype(np.complex64)
        for centres, offsets_m in zip(fitted[1:], layout.offsets_m)
    )
    pixels = np.multiply(layout.values, down[:, None], order="C")
    pixels *= across
    with sicd.NitfWriter(file, metadata) as writer:
        writer.write_image(pixels)
