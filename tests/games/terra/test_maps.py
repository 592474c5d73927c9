"""The generators, and the reading of users' datasets and pictures."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from terra.helpers import pit_map

from playloop.games.terra import bits, maps_command
from playloop.games.terra.datasets import write_level
from playloop.games.terra.drawing import draw_map
from playloop.games.terra.generators import GENERATORS, generate
from playloop.games.terra.levels import MAPS, levels_of
from playloop.games.terra.library import gather
from playloop.games.terra.machine import Machine
from playloop.games.terra.map_file import read_map_file
from playloop.games.terra.settings import MapsSettings, SourceOfMaps
from playloop.games.terra.site import pack_maps
from playloop.plugins import UserError

TRENCH = "trenches/easy_size_small"


@pytest.fixture
def level(tmp_path):
    write_level(tmp_path / TRENCH, generate(TRENCH, 3))
    return tmp_path / TRENCH


def read(root, evaluation=False, held_out=0, **settings):
    source = SourceOfMaps(dataset_path=str(root), **settings)
    return gather("trenches_easy", source, evaluation, held_out).maps[TRENCH]


def box(layer):
    tiles = np.argwhere(layer)
    return tiles.min(0), tiles.max(0) + 1


def assert_same(maps, expected):
    for one, other in zip(maps, expected, strict=True):
        for layer, wanted in zip(one, other, strict=True):
            np.testing.assert_array_equal(layer, wanted, strict=True)


@pytest.mark.parametrize("side", [32, 64, 128])
def test_every_generator_adds_clutter_clear_of_the_dig_area(side):
    assert {level.folder for name in MAPS for level in levels_of(name, ())} <= set(GENERATORS)
    for folder in GENERATORS:
        for one in generate(folder, 10, side):
            dig = one.target < 0
            assert one.target.shape == (side, side) and dig.any() and (one.target > 0).any()
            assert one.occupancy.any() and not one.dumpability.all()
            assert not (dig & one.occupancy).any() and one.dumpability[dig | one.occupancy].all()


@pytest.mark.parametrize("side", [2, 3, 5, 8, 13])
def test_a_square_sits_in_a_zone_with_two_widest_margins(side):
    for one in generate(f"squares/64x64/{side}", 30):
        (low, high), (zone_low, zone_high) = box(one.target < 0), box(one.target > 0)
        margins = sorted([*(low - zone_low), *(zone_high - high)])
        assert (high - low).tolist() == [side, side] and margins[0] >= 3 and margins[2:] == [15, 15]


def test_a_small_trench_has_terras_sizes_and_its_centre_line():
    sizes = set()
    for one in generate(TRENCH, 200):
        low, high = box(one.target < 0)
        sizes.add(tuple(sorted(high - low)))
        assert low.min() >= 9 and high.max() <= 55
        ((a, b, c),) = one.axes
        x, y = np.nonzero(one.target < 0)
        assert abs(a * y + b * x + c).max() == (min(high - low) - 1) / 2
    assert sizes == {(width, length) for width in (3, 4, 5) for length in (9, 10, 11, 12)}


def test_training_never_sees_an_evaluation_map():
    def fingerprints(evaluation):
        library = gather("squares", SourceOfMaps(dataset_size=100), evaluation)
        return {
            one.target.tobytes() + one.occupancy.tobytes() for maps in library.maps.values() for one in maps
        }

    assert len(fingerprints(False) | fingerprints(True)) == 1000
    assert fingerprints(True) == fingerprints(True)


def test_the_command_writes_a_dataset_whose_last_maps_can_be_held_out(tmp_path):
    settings = MapsSettings(map_name="trenches_easy", dataset_size=12)
    result = maps_command.run(settings, tmp_path)
    assert Image.open(result["preview"]).size == (1600, 224)
    with pytest.raises(UserError, match="already exists"):
        maps_command.run(settings, tmp_path)
    root = result["dataset"]
    assert_same(read(root, dataset_size=11), generate(TRENCH, 11))
    assert_same(read(root, held_out=2, dataset_size=11), generate(TRENCH, 10))
    for size in (11, 3):  # A smaller size must not move the held-out maps onto trained ones.
        assert_same(read(root, evaluation=True, held_out=2, dataset_size=size), generate(TRENCH, 12)[10:])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", ">i2"])
def test_other_dtypes_and_gaps_in_the_numbering_load(level, tmp_path, dtype):
    for path in level.glob("*/*.npy"):
        np.save(path, np.asfortranarray(np.load(path).astype(dtype)))
    for path in list(level.glob("*/*_3.*")):
        path.rename(path.with_stem(path.stem.replace("3", "10")))
    (level / "images" / "._img_1.npy").write_bytes(b"Finder")
    assert_same(read(tmp_path), generate(TRENCH, 3))


def test_the_letter_case_of_a_levels_files_does_not_matter(level, tmp_path):
    for path in list(level.glob("*/*_2.*")):
        path.rename(path.with_name(path.name.upper()))
    for folder in list(level.iterdir()):
        folder.rename(folder.with_name(folder.name.title()))
    assert_same(read(tmp_path), generate(TRENCH, 3))
    assert_same([read_map_file(level / "Images" / "IMG_2.NPY", 64)], generate(TRENCH, 2)[1:])


def test_maps_that_would_not_fit_in_memory_are_refused(level, tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.capacity.free_memory", lambda: 40_000)
    with pytest.raises(UserError, match=r"Holding 3 maps .* Lower --dataset_size"):
        read(tmp_path)
    assert len(read(tmp_path, dataset_size=2)) == 2
    with pytest.raises(UserError, match="Holding 500,000 maps"):
        gather("squares", SourceOfMaps(dataset_size=100_000), False)


def test_many_maps_are_packed_in_their_order():
    maps = generate(TRENCH, 300, side=32)
    sites = pack_maps(maps, Machine("tracked", 32))
    np.testing.assert_array_equal(bits.unpack(sites.dig), [one.target < 0 for one in maps])


def test_the_path_of_one_level_is_a_dataset_too(level):
    assert_same(
        gather("squares", SourceOfMaps(dataset_path=str(level)), False).maps[level.name], generate(TRENCH, 3)
    )


def axes(*rows):
    return json.dumps({"axes_ABC": [dict(zip("ABC", row, strict=False)) for row in rows]}).encode()


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("occupancy/img_2.npy", None, "is missing"),
        ("metadata/trench_2.json", None, "other maps of its level have metadata"),
        ("dumpability/img_2.npy", np.ones((32, 64)), r"has shape \(32, 64\)"),
        ("images/img_2.npy", np.full((64, 64), 2), "holds 2 in row 0, column 0"),
        ("images/img_2.npy", np.full((64, 64), np.nan), "holds nan"),
        ("images/img_2.npy", np.zeros((64, 64)), "nothing to dig"),
        ("images/img_2.npy", np.full((64, 64), "a"), "holds <U1 values"),
        ("images/img_2.npy", np.array([{}], object), "pickled arrays are never loaded"),
        ("images/img_2.npy", b"", "not a whole .npy array"),
        ("occupancy/img_2.npy", np.indices((64, 64)).sum(0) % 8 == 0, "no room to start"),
        ("metadata/trench_2.json", b'{"axes_ABC": [', "not valid JSON"),
        ("dumpability/img_2.npy", np.zeros((64, 64)), "no ground where the soil may stay"),
        ("metadata/trench_2.json", b"[1]", "must give the numbers A, B and C"),
        ("metadata/trench_2.json", axes((1, 0)), "must give the numbers A, B and C"),
        ("metadata/trench_2.json", axes(*[(1, 0, 5)] * 4), "has 4 axes"),
        ("metadata/trench_2.json", axes((0, 0, 5)), "no line"),
        ("metadata/trench_2.json", axes((1, 0, 1e6)), "float16"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(level, tmp_path, name, content, fault):
    path = level / name
    path.unlink()
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(UserError, match=fault) as error:
        read(tmp_path)
    assert str(path) in str(error.value)


def test_faults_of_a_whole_dataset_are_named(level, tmp_path):
    with pytest.raises(UserError, match="holds 3 maps, not the 4"):
        read(tmp_path, dataset_size=4)
    with pytest.raises(UserError, match=f"Choose with --levels from: {TRENCH}"):
        read(tmp_path, levels=("foundations",))
    write_level(tmp_path / "small", generate("foundations", 1, side=32))
    with pytest.raises(UserError, match=r"is 64 x 64 but .*small.* is 32 x 32"):
        read(tmp_path, levels=(TRENCH, "small"))
    with pytest.raises(UserError, match="images holds no level"):
        read(level / "images")
    shutil.rmtree(tmp_path / "trenches")
    with pytest.raises(UserError, match="which is no folder"):
        read(tmp_path / "trenches")


@pytest.mark.parametrize(("scale", "mode"), [(1, "RGB"), (10, "RGBA"), (3, "P")])
def test_a_drawn_map_reads_back(tmp_path, scale, mode):
    (one,) = generate("foundations", 1)
    picture = Image.fromarray(draw_map(one).repeat(scale, 0).repeat(scale, 1))
    picture.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "site.PNG")
    hidden = (one.occupancy | ~one.dumpability) & (one.target > 0)
    assert_same([read_map_file(tmp_path / "site.PNG", 64)], [one._replace(target=one.target * ~hidden)])


def test_a_wide_transparent_picture_is_padded_with_obstacles(tmp_path):
    picture = Image.new("RGBA", (640, 320))
    picture.paste((255, 0, 0, 255), (400, 100, 450, 120))
    picture.save(tmp_path / "site.png")
    one = read_map_file(tmp_path / "site.png", 64)
    assert np.array(box(one.target < 0)).tolist() == [[10, 40], [12, 45]]
    assert one.occupancy[32:].all() and not one.occupancy[:32].any()
    for colour in ("#0000ff", "#ffff00", "#ff00ff", "#8b4513", "#ff7f27", "#00fffe"):
        picture.paste(colour, (0, 200, 20, 220))
        picture.save(tmp_path / "site.png")
        with pytest.raises(UserError, match=f"{colour} near pixel x=5, y=205"):
            read_map_file(tmp_path / "site.png", 64)


def test_an_array_is_one_layer_or_three(tmp_path):
    one, path = pit_map(), tmp_path / "site.npy"
    np.save(path, one.target)
    assert_same([read_map_file(path, 64)], [one])
    one.occupancy[3, 7] = True
    for axis in (0, -1):
        np.save(path, np.stack(one[:3], axis))
        assert_same([read_map_file(path, 64)], [one])


def test_an_oversized_map_is_refused_from_its_header(tmp_path):
    np.save(tmp_path / "strip.npy", -np.ones((1, 2000), np.int8))  # Padding would square its size.
    with pytest.raises(UserError, match=r"strip\.npy has shape \(1, 2000\).* at most 128"):
        read_map_file(tmp_path / "strip.npy", 64)
    for side in (7000, 10_000):  # Pillow itself warns of the second.
        Image.new("1", (side, side)).save(path := tmp_path / "scan.png", compress_level=1)
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(UserError, match=r"scan\.png has over 40,000,000 pixels"):
            read_map_file(path, 64)


def test_another_format_is_not_read_under_the_name_of_a_png(tmp_path):
    Image.fromarray(draw_map(pit_map())).save(tmp_path / "site.png", "TIFF")
    with pytest.raises(UserError, match="save it again as a PNG"):
        read_map_file(tmp_path / "site.png", 64)


def test_a_datasets_image_brings_its_other_layers(level, monkeypatch):
    monkeypatch.chdir(level / "images")
    library = gather("squares", SourceOfMaps(map_file="img_2.npy"), True)
    assert_same(library.maps["img_2"], generate(TRENCH, 2)[1:])


def test_a_fence_thinner_than_a_tile_is_still_an_obstacle(tmp_path):
    picture = Image.new("RGB", (640, 640), "lime")
    for colour, area in (
        ("red", (300, 300, 330, 330)),
        ("black", (100, 0, 102, 640)),
        ("lightgrey", (0, 0, 50, 20)),
    ):
        picture.paste(colour, area)
    picture.save(tmp_path / "site.png")
    one = read_map_file(tmp_path / "site.png", 64)
    assert one.occupancy[:, 10].all()
    assert (one.occupancy.sum(), (one.target < 0).sum(), (~one.dumpability).sum()) == (64, 9, 10)


@pytest.mark.parametrize(
    ("name", "fault"), [("a.png", "not a whole picture"), ("a.npy", "not a whole"), ("a.txt", "neither")]
)
def test_a_file_that_is_no_map_is_refused(tmp_path, name, fault):
    (tmp_path / name).write_text("dig here")
    with pytest.raises(UserError, match=fault):
        read_map_file(tmp_path / name, 64)
