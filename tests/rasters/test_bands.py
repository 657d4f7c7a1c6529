import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from fdnet_d2.rasters import open_scene, read_image
from fdnet_d2.rasters.bands import is_radar
from tests.rasters.geotiffs import UTM, harbour, write_raster

PICTURE = harbour()
RED, GREEN, BLUE = PICTURE.transpose(2, 0, 1)
GREY = np.repeat(PICTURE[..., :1], 3, axis=2)


def written(path, bands, dtype, **settings):
    write_raster(path, np.array(bands).astype(dtype), **UTM)
    with rasterio.open(path, "r+") as dataset:
        for name, value in settings.items():
            setattr(dataset, name, value)
    return path


@pytest.mark.parametrize(
    ("bands", "names"),
    [
        ([BLUE, GREEN, RED], ["B2", "B3", "B4"]),
        ([BLUE, GREEN, RED, GREEN], ["B02", "B03", "B04", "B08"]),
        ([RED, BLUE, GREEN, GREEN, RED], ["coastal_blue", "blue", "green", "red edge", "Red"]),
        ([BLUE, GREEN, RED, GREEN], [None] * 4),
    ],
)
def test_multispectral_products_show_in_true_colour(tmp_path, bands, names):
    path = written(
        tmp_path / "a.tif", np.multiply(bands, 8, dtype=int), "uint16", descriptions=names
    )
    assert np.array_equal(read_image(path), PICTURE)


@pytest.mark.parametrize(
    ("name", "description", "values"),
    [
        ("a.tif", "Sigma0_VV", (RED / 255) ** 2),
        ("a.tif", "Intensity_VV", (RED * 3.0) ** 2),
        ("a.tif", "Sigma0_VV_db", 20 * np.log10(RED / 255) - 1),
        ("a.tif", "Amplitude_VV", RED / 255),
        ("a.tif", "VV", RED * 3.0),
        ("S1A_IW_RTC30_VV.tif", None, (RED / 255) ** 2),
    ],
)
def test_radar_looks_the_same_as_power_amplitude_or_decibels(tmp_path, name, description, values):
    path = written(tmp_path / name, [values], "float32", descriptions=[description])
    assert np.array_equal(read_image(path), GREY)


def test_the_co_polarised_band_is_taken_by_its_name_or_its_tag(tmp_path):
    names = ["Sigma0_VH_db", "Sigma0_VV_db", "incidence"]
    path = written(tmp_path / "a.tif", [BLUE, RED, GREEN], "uint16", descriptions=names)
    assert np.array_equal(read_image(path), GREY)
    with rasterio.open(path := written(tmp_path / "b.tif", [BLUE, RED], "uint8"), "r+") as dataset:
        dataset.update_tags(2, POLARIZATION="HH")
    assert np.array_equal(read_image(path), GREY)


@pytest.mark.parametrize(
    ("stored", "dtype", "scale", "offset"),
    [
        (RED * 10.0 + 1000, "uint16", 1e-4, -0.1),  # Sentinel-2
        (np.rint(RED * 40.0 + 7273), "uint16", 2.75e-5, -0.2),  # Landsat
        (np.rint(2000 * np.log10(RED / 255) - 100), "int16", 0.01, 0),
    ],
)
def test_scale_and_offset_tags_are_applied_but_not_to_fill(tmp_path, stored, dtype, scale, offset):
    margin = np.pad(stored, ((0, 0), (0, 40)))
    picture = read_image(
        written(tmp_path / "a.tif", [margin], dtype, scales=[scale], offsets=[offset])
    )
    assert np.abs(picture[:, :160] - GREY.astype(int)).max() <= 1
    assert not picture[:, 160:].any()


def test_colour_tags_outrank_the_numbers_of_many_bands(tmp_path):
    bands = np.multiply([BLUE, GREEN, RED, 0 * RED, 0 * RED], 8, dtype=int)
    tags = [ColorInterp[x] for x in ("blue", "green", "red", "undefined", "undefined")]
    names = [f"b{number}" for number in range(1, 6)]
    path = written(tmp_path / "a.tif", bands, "uint16", descriptions=names, colorinterp=tags)
    assert np.array_equal(read_image(path), PICTURE)


def test_infrared_is_no_mask(tmp_path):
    names = ["red", "green", "blue", "NIR"]
    path = written(tmp_path / "a.tif", [RED, GREEN, BLUE, 0 * RED], "uint8", descriptions=names)
    assert np.array_equal(read_image(path), PICTURE)


@pytest.mark.parametrize(
    ("name", "bands", "radar"),
    [
        ("s1b-iw-grd-hh-001.tiff", 1, True),
        ("x_VH.tif", 1, True),
        ("imagery_HH.tif", 1, True),
        ("Sigma0VV.tif", 1, True),
        ("gamma0.tif", 2, True),
        ("hh_port.tif", 1, False),
        ("vv.tif", 3, False),
    ],
)
def test_radar_is_known_by_its_files_name(tmp_path, name, bands, radar):
    with rasterio.open(written(tmp_path / name, [RED] * bands, "uint16")) as dataset:
        assert is_radar(dataset) == radar


def test_counted_bands_and_arrays_keep_red_first(tmp_path):
    bands, names = np.array([RED, GREEN, BLUE, 0 * RED + 255]), ["b1", "b2", "b3", "b4"]
    path = written(tmp_path / "a.tif", bands, "uint8", descriptions=names)
    assert np.array_equal(read_image(path), PICTURE)
    with open_scene(bands.transpose(1, 2, 0) / 255) as scene:
        assert np.array_equal(scene.read(0, 0, 160, 120), PICTURE)


def test_saturation_under_a_scale_tag_does_not_darken_the_scene(tmp_path):
    stored = RED * np.uint16(8)
    stored[:10, :10] = 65535
    picture = read_image(written(tmp_path / "a.tif", [stored], "uint16", scales=[1e-4]))
    assert np.array_equal(picture[10:], GREY[10:])
