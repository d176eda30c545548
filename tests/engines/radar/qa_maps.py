"""Images that keep their place on Earth, as other programs read them."""

import io
import logging
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.warp

from scenes import LIGHT_MPS, command_json, form
from support import complex_noise
from widelane import InputError
from widelane.earth.geoid import geoid_height_m
from widelane.earth.position import Position
from widelane.radar import (
    Grid,
    Image,
    PhaseHistory,
    Provenance,
    SteppedFrequency,
    open_history,
    read_track,
    write_history,
    write_image,
)
from widelane.radar.common import picture
from widelane.radar.sar.simulator import straight_path

ORIGIN = Position(61.2, -149.9, 1800.0)
BAND_HZ = 9.5e9 + 2e6 * np.arange(128)


def on_earth(local_m):
    return Position.from_ecef(ORIGIN.ecef_m() + np.asarray(local_m, float) @ ORIGIN.enu_axes())


def spotlight(target_m, path_m, centre_m):
    reference_m = np.linalg.norm(path_m - centre_m, axis=1)
    ranges_m = np.linalg.norm(path_m - target_m, axis=1) - reference_m
    return PhaseHistory(
        np.exp(-4j * np.pi / LIGHT_MPS * np.outer(ranges_m, BAND_HZ)),
        path_m,
        SteppedFrequency.centred(9.5e9, 2e6),
        reference_m=reference_m,
        times_s=0.01 * np.arange(len(path_m)),
        provenance=Provenance(ORIGIN, 1.7e9, "test", "UNCLASSIFIED"),
    )


def brightest_place(path, height_m):
    with rasterio.open(path) as raster:
        row, column = np.unravel_index(raster.read(1).argmax(), raster.shape)
        x, y = raster.xy(row, column)
        (lon,), (lat,) = rasterio.warp.transform(raster.crs, "EPSG:4326", [x], [y])
    return Position(lat, lon, height_m)


def apart_m(one, other):
    return np.linalg.norm(one.offset_enu_m(other))


def test_geotiff_far_from_the_origin(tmp_path):
    target_m = np.array([9003, -7004, 50])
    path_m = straight_path((6000, -7050, 2000), (0, 0.5, 0), 200)
    write_history(tmp_path / "a.npz", spotlight(target_m, path_m, (9000, -7000, 50)))
    command_json(
        "sar",
        "form",
        tmp_path / "a.npz",
        "-o",
        tmp_path / "a.tif",
        "--height",
        50,
        "--grid=8990:9010:0.25,-7010:-6990:0.25",
    )
    truth = on_earth(target_m)
    assert apart_m(brightest_place(tmp_path / "a.tif", truth.height_m), truth) < 0.05


@pytest.mark.parametrize("heading", ["Altitude (m)", "height"])
def test_a_geographic_track_over_a_height_map_in_utm(tmp_path, heading):
    sea_m = geoid_height_m(61.2, -149.9)
    target = Position(61.2005, -149.8985, 130 + sea_m)
    places = [Position(61.2 + n * 1e-6, -149.9, 200 + sea_m) for n in range(300)]
    zero_m = sea_m if heading != "height" else 0
    rows = [
        f"{n / 100};{p.lat_deg:.10f};{p.lon_deg};{p.height_m - zero_m}"
        for n, p in enumerate(places)
    ]
    (tmp_path / "track.csv").write_text(
        "\n".join([f"Time;Latitude (°);Longitude (°);{heading}", *rows])
    )
    ranges_m = [apart_m(place, target) for place in places]
    np.save(
        tmp_path / "a.npy",
        np.exp(-4j * np.pi / LIGHT_MPS * np.outer(ranges_m, 1e9 + 1e6 * np.arange(300))),
    )
    (east,), (north,) = rasterio.warp.transform(
        "EPSG:4326", "EPSG:32606", [target.lon_deg], [target.lat_deg]
    )
    transform = rasterio.Affine(10, 0, east - 205, 0, -10, north + 205)
    with rasterio.open(
        tmp_path / "dem.tif",
        "w",
        "GTiff",
        41,
        41,
        1,
        "EPSG:32606",
        transform,
        "int16",
        compress="lzw",
    ) as dem:
        dem.write(np.tile(130 + np.arange(-20, 21, dtype="i2"), (1, 41, 1)))
    command = [
        "sar",
        "form",
        tmp_path / "a.npy",
        "-o",
        tmp_path / "a.tif",
        "--frequencies",
        "1G:1299M",
    ]
    command += [
        "--track",
        tmp_path / "track.csv",
        "--heights",
        tmp_path / "dem.tif",
        "--beamwidth",
        180,
    ]
    command_json(*command, "--grid=70:90:0.1,45:65:0.1")
    assert apart_m(brightest_place(tmp_path / "a.tif", target.height_m), target) < 0.1
    with pytest.raises(InputError, match="no height for"):
        command_json(*command, "--grid=70:900:10,45:65:10")
    assert read_track(tmp_path / "track.csv").origin.height_m == pytest.approx(zero_m)


VOLUME = Image(
    complex_noise(0, 4, 6, 3).astype("F"),
    {"x": 0.5 * np.arange(4), "y": 2 + 0.25 * np.arange(6), "z": np.arange(7.0, 10)},
)


def test_an_image_with_no_place_is_in_its_own_metres(tmp_path):
    write_image(tmp_path / "a.tif", VOLUME)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.crs is None and raster.descriptions[1] == "z = 8 m"
        assert raster.read(2)[raster.index(1.0, 3.0)] == pytest.approx(abs(VOLUME.values[2, 4, 1]))
    write_image(tmp_path / "a.vti", VOLUME)
    header, _, data = (tmp_path / "a.vti").read_bytes().partition(b"<AppendedData")
    grid = ElementTree.fromstring(header + b"</VTKFile>").find("ImageData").attrib
    assert [grid[key].split() for key in ("Origin", "Spacing")] == [
        ["0.0", "2.0", "7.0"],
        ["0.5", "0.25", "1.0"],
    ]
    assert np.abs(VOLUME.values).tobytes(order="F") in data


def test_multilook():
    image = VOLUME.multilooked([2, 3])
    assert image.axes["x"].tolist() == [0.25, 1.25] and image.axes["y"].tolist() == [2.25, 3]
    assert image.values[1, 0, 2] ** 2 == pytest.approx(np.mean(abs(VOLUME.values[2:, :3, 2]) ** 2))
    with pytest.raises(InputError, match="looks along x"):
        VOLUME.multilooked([5])


@pytest.mark.parametrize(
    ("cut", "labels"),
    [
        ((4, 6, 1), ["x (mm)", "y (mm)"]),
        ((4, 1, 3), ["x (mm)", "z (mm)"]),
        ((4, 1, 1), ["x (mm)", "dB"]),
    ],
)
def test_a_thin_volume_has_one_panel(monkeypatch, cut, labels):
    from matplotlib.figure import Figure

    panels = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: panels.extend(figure.axes))
    axes = {name: points[:n] for (name, points), n in zip(VOLUME.axes.items(), cut)}
    picture.draw(io.BytesIO(), Image(VOLUME.values[: cut[0], : cut[1], : cut[2]], axes), "", 30)
    assert len(panels) <= 2 and [panels[0].get_xlabel(), panels[0].get_ylabel()] == labels


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("bearing_deg", [0, 100, 170, 275])
@pytest.mark.parametrize("beamwidth_deg", [180, 0.8])
def test_sicd_as_sarpy_and_sarkit_read_it(tmp_path, caplog, bearing_deg, beamwidth_deg):
    consistency = pytest.importorskip("sarpy.consistency.sicd_consistency")
    from sarkit.verification import SicdConsistency
    from sarpy.io.complex.converter import open_complex

    cos, sin = np.cos(np.radians(bearing_deg)), np.sin(np.radians(bearing_deg))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    path_m = straight_path((-3000, -40, 2000), (0, 0.4, 0), 201) @ turn
    target_m, path = np.array([4.0, -6.0, 20]), tmp_path / "a.nitf"
    history = spotlight(target_m, path_m, (0, 0, 20))
    write_image(
        path, form(history, Grid((-12, 14, 0.4), (-14, 10, 0.4), 20), beamwidth_deg=beamwidth_deg)
    )
    with caplog.at_level(logging.ERROR):
        assert consistency.check_file(str(path)) and not caplog.records
    with path.open("rb") as file:
        checker = SicdConsistency.from_file(file)
        checker.check(ignore_patterns=["check_iprbw_to_ss_osr"])  # the grid is the user's choice
    assert not checker.failures()
    reader = open_complex(str(path))
    pixels, meta = reader[:, :], reader.sicd_meta
    pixel = np.unravel_index(np.abs(pixels).argmax(), pixels.shape)
    truth = on_earth(target_m)
    found = meta.project_image_to_ground_geo(pixel, projection_type="HAE", hae0=truth.height_m)
    assert apart_m(Position(*found), truth) < 0.05
    # The band lies where the metadata says.
    offsets_m = (np.array(pixel) - meta.ImageData.SCPPixel.get_array()) * 0.4
    for step, direction in ((1, 0), meta.Grid.Row), ((0, 1), meta.Grid.Col):
        turn_rad = np.angle(pixels[tuple(np.add(pixel, step))] / pixels[pixel])
        assert turn_rad / (2 * np.pi * 0.4) == pytest.approx(
            direction.DeltaKCOAPoly(*offsets_m), abs=0.03
        )


def test_what_sicd_cannot_hold(tmp_path):
    pytest.importorskip("sarkit")
    history = spotlight((0, 0, 0), straight_path((-3000, -40, 2000), (0, 0.4, 0), 201), 0)
    fine = Grid((-4, 4, 0.4), (-4, 4, 0.4))
    for image, words in (
        (VOLUME, "only a complex SAR image"),
        (form(history, fine).multilooked([2]), "one look"),
        (form(history, Grid((-4, 4, 2), (-4, 4, 0.4))), "as fine as the resolution"),
        (form(history, Grid(*fine.spans, np.ones(fine.shape))), "height map"),
    ):
        with pytest.raises(InputError, match=words):
            write_image(tmp_path / "a.nitf", image)
    write_history(tmp_path / "a.npz", history)
    assert open_history(tmp_path / "a.npz").provenance == history.provenance
