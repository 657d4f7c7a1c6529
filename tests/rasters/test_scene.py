import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import ColorInterp

from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import Window, image_header, open_scene, read_image
from tests.rasters.geotiffs import UTM, harbour, write_raster

PICTURE = harbour()
BANDS = PICTURE.transpose(2, 0, 1)
GREY = np.repeat(PICTURE[..., :1], 3, axis=2)


def read(source, bands=None):
    with open_scene(source, bands) as scene:
        return scene.read_masked(Window(0, 0, scene.width, scene.height))


@pytest.mark.parametrize(
    ("driver", "name", "options"),
    [
        ("GTiff", "a.tif", {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "lzw"}),
        ("GTiff", "a.tif", {"interleave": "band", "bigtiff": "yes"}),
        ("JP2OpenJPEG", "a.jp2", {"reversible": True, "quality": 100}),
        ("VRT", "a.vrt", {}),
        ("PNG", "a.png", {}),
    ],
)
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(8)], ids=["8-bit", "11-bit"])
def test_every_layout_gives_the_same_picture(tmp_path, driver, name, options, gain):
    source = write_raster(tmp_path / "source.tif", BANDS * gain, **UTM)
    rasterio.shutil.copy(source, tmp_path / name, driver=driver, **options)
    assert np.array_equal(read_image(tmp_path / name), PICTURE)
    assert image_header(tmp_path / name)[:2] == (120, 160)


@pytest.mark.parametrize(
    "store",
    [
        lambda grey: (grey / 255 * 0.3).astype("float32"),
        lambda grey: (grey * 257).astype("uint16"),
        lambda grey: (grey * 40).astype("int16"),
        lambda grey: (20 * np.log10(grey / 255)).astype("float32") - 1,
        lambda grey: (grey * np.exp(1j * np.arange(160))).astype("complex64"),
    ],
    ids=["reflectance", "16-bit", "signed", "decibels", "complex"],
)
def test_other_types_give_the_8_bit_picture_back(tmp_path, store):
    values = store(BANDS[0].astype(float))
    assert np.array_equal(read_image(write_raster(tmp_path / "a.tif", values)), GREY)
    assert np.array_equal(read(values)[0], GREY)


def test_complex_integers_as_in_sentinel_1(tmp_path):
    values = (BANDS[0] * (3 + 4j)).astype("complex64")
    path = write_raster(tmp_path / "a.tif", values, dtype="complex_int16")
    assert np.array_equal(read_image(path), GREY)


def test_real_pictures_survive_11_bits(real_data):
    for path in sorted((real_data / "ssdd/train").iterdir())[::60]:
        picture = read_image(path)
        assert np.abs(read(picture * np.uint16(8))[0] - picture.astype(int)).mean() < 1


def test_a_real_16_bit_quay_is_neither_black_nor_burnt(real_data):
    picture = read_image(real_data / "geotiff/pan2.tif")[..., 0]
    assert picture[:150].max() == 0
    assert picture[220:350].std() < 3
    assert 60 < picture[520:, :300].mean() < 160
    assert (picture == 255).mean() < 0.005


@given(st.floats(0.01, 3000), st.integers(0, 100))
def test_an_empty_sea_stays_dark_and_calm(level, seed):
    random = np.random.default_rng(seed)
    optical = read(random.normal(level, level / 50, (200, 200)))[0]
    assert optical.mean() < 50 and optical.std() < 2
    assert read(random.rayleigh(level, (200, 200)))[0].mean() < 50


def test_one_scaling_serves_the_whole_scene_even_if_samples_miss_its_only_ship():
    values = np.random.default_rng(0).integers(290, 310, (3000, 3000), dtype=np.uint16)
    values[10:20, 10:50] = 2000
    with open_scene(values) as scene:
        near, far = scene.read(0, 0, 200, 200), scene.read(2800, 2800, 200, 200)
    assert np.median(near) == np.median(far) < 50
    assert near[15, 30, 0] > 240


def test_one_glint_does_not_darken_the_scene():
    values = BANDS[0] * np.uint16(8)
    values[100, 100] = 60_000
    assert read(values)[0][45, 60, 0] > 128


@pytest.mark.parametrize(
    ("dtype", "fill", "tagged"),
    [
        ("uint16", 65535, True),
        ("float32", np.nan, False),
        ("float32", -9999, False),
        ("uint8", 7, True),
    ],
)
def test_nodata_is_black_masked_and_left_out_of_the_scaling(tmp_path, dtype, fill, tagged):
    values = np.full((120, 400), fill, dtype)
    values[:, :160] = BANDS[0]
    image, valid = read(write_raster(tmp_path / "a.tif", values, nodata=fill if tagged else None))
    assert np.array_equal(image[:, :160], GREY)
    assert valid[:, :160].all() and not valid[:, 160:].any() and not image[:, 160:].any()


def test_bands_go_by_colour_interpretation_then_description_or_as_asked(tmp_path):
    path = write_raster(tmp_path / "a.tif", BANDS[[0, 2, 1, 0]], photometric="minisblack", **UTM)
    assert np.array_equal(read(path, [4, 3, 2])[0], PICTURE)
    assert np.array_equal(read(path, [1])[0], GREY)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ("Sigma0_HV", "Sigma0_VH", None, "Sigma0_VV")
    assert np.array_equal(read(path)[0], GREY)
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [ColorInterp[name] for name in ("gray", "blue", "green", "red")]
    assert np.array_equal(read(path)[0], PICTURE)
    for bands in ([5], [0], [1, 2]):
        with pytest.raises(FDNetError, match="has 4 band"):
            read(path, bands)


def test_arrays_come_with_bands_first_or_last_or_masked():
    assert np.array_equal(read(PICTURE)[0], PICTURE)
    assert np.array_equal(read(BANDS)[0], PICTURE)
    assert np.array_equal(read(np.ma.masked_equal(BANDS, 255))[1], BANDS[0] != 255)
    with pytest.raises(FDNetError, match="not an image"):
        read(PICTURE[None])


@pytest.mark.parametrize(("dtype", "code"), [("uint16", 65535), ("float32", 3.4e38)])
@pytest.mark.parametrize("side", [5, 100])
def test_saturation_and_untagged_fill_do_not_darken_the_scene(dtype, code, side):
    values = np.random.default_rng(0).uniform(250, 350, (256, 256)).astype(dtype)
    values[200:210, 100:160] = 2000
    values[:side, :side] = code
    with open_scene(values) as scene:
        picture = scene.read(0, 0, 256, 256)
    assert picture[205, 130, 0] > 200
    assert picture[0, 0, 0] == 255


def test_a_white_hull_stays_white_where_nodata_is_255(tmp_path):
    values = np.full((100, 100), 40, np.uint8)
    values[:, 70:] = values[20:28, 10:50] = 255
    with open_scene(write_raster(tmp_path / "scene.tif", values, nodata=255)) as scene:
        assert scene.read(0, 0, 100, 100)[24, [5, 30, 90], 0].tolist() == [40, 255, 0]


def test_complex_values_keep_their_brightness_when_shrunk(tmp_path):
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((128, 128))).astype(np.complex64)
    with open_scene(write_raster(tmp_path / "slc.tif", 100 * phases)) as scene:
        whole, shrunk = (scene.read_masked(Window(0, 0, 128, 128), (n, n))[0] for n in (128, 16))
    assert shrunk.mean() == pytest.approx(whole.mean(), abs=1)
