import contextlib
import io
import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import coco, dota, fields, voc, yolo
from tests.data.fuzz import ALIASES
from tests.data.layouts import coco_document, corners, dota_text, voc_text, write_text

BOXES = [(10, 20, 40, 30), (50, 5, 60, 45)]
SHIPS = [("ship", box) for box in BOXES]
CLEAN = {
    "yolo": "0 0.25 0.5 0.125 0.25\n0 0.5 0.5 0.25 0.25\n",
    "dota": dota_text(SHIPS).replace("\r", ""),
    "voc": voc_text(SHIPS),
    "coco": json.dumps(coco_document({"a.jpg": BOXES}), indent=1),
}
READERS = {
    "yolo": lambda path, faults: [yolo.read(path, yolo.Description(path, {0: "ship"}), faults)],
    "dota": lambda path, faults: [dota.read(path, faults)],
    "voc": lambda path, faults: list(filter(None, [voc.read(path, faults)])),
    "coco": coco.read,
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "train.labels"

    def read(kind, text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        faults = Faults()
        return [label for sheet in READERS[kind](path, faults) for label in sheet.labels], faults

    return read


def shapes(labels):
    return [(label.name, label.box, list(label.polygons), label.difficult) for label in labels]


def as_floats(text):
    return re.sub(r"(?<![\w.])(\d+)(?![\w.])", r"\1.0", text)


EVERY_FORMAT = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "floats": as_floats,
}
ROWS_ONLY = {
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "decimal commas": lambda text: as_floats(text).replace(".", ",").replace(" ", ";"),
    "quotes": lambda text: re.sub(r"(\S+)", r'"\1"', text),
    "comments": lambda text: "# checked\n" + text.replace("\n", " # ok\n"),
    "header": lambda text: "class x_center y_center width height\n" + text,
}


@pytest.mark.parametrize(
    ("kind", "change"),
    [(kind, change) for kind in CLEAN for change in EVERY_FORMAT]
    + [(kind, change) for kind in ("yolo", "dota") for change in ROWS_ONLY],
)
def test_files_as_people_save_them_give_the_clean_result(read, kind, change):
    clean, _ = read(kind, CLEAN[kind])
    labels, faults = read(kind, (EVERY_FORMAT | ROWS_ONLY)[change](CLEAN[kind]))
    assert len(clean) == 2
    assert (shapes(labels), faults) == (shapes(clean), [])


@pytest.mark.parametrize("kind", ["dota", "voc", "coco"])
def test_boxes_are_in_pixels_from_zero(read, kind):
    assert [label.box for label in read(kind, CLEAN[kind])[0]] == BOXES


@pytest.mark.parametrize(
    ("kind", "old", "new", "line", "cause"),
    [
        ("yolo", "0.25 0.25\n", "0.25\n", 2, "4 fields"),
        ("yolo", "0.25 0.25\n", "0.25 0.25 0.9\n", 2, "6 fields"),
        ("yolo", "0.125", "nan", 1, "'nan' is not a number"),
        ("yolo", "0.125", "120", 1, "no fraction"),
        ("yolo", "\n0 ", "\n3 ", 2, "class 3 has no name"),
        ("yolo", "\n0 ", "\n0.5 ", 2, "whole number"),
        ("dota", "50 5 60", "50 5", 4, "'ship' is not a number"),
        ("dota", "45 ship 0", "45 0", 4, "where the class belongs"),
        ("dota", "45 ship 0", "45 7 ship 0", 4, "where the class belongs"),
        ("voc", "<xmin>51</xmin>", "", 5, "no <xmin>"),
        ("voc", ">51<", ">left<", 5, "'left' is not a number"),
        ("voc", "</annotation>", "", 7, "not valid XML"),
        ("coco", '"image_id": 0', '"image_id": 9', 20, "has the id 9"),
        ("coco", '"category_id": 1', '"category_id": 2', 20, "has the id 2"),
        ("coco", '"categories"', "categories", 2, "not valid"),
    ],
)
def test_a_broken_line_is_named(read, kind, old, new, line, cause):
    _, faults = read(kind, CLEAN[kind].replace(old, new, 1))
    assert [(fault.line, fault.fatal) for fault in faults] == [(line, True)]
    assert cause in faults[0].message


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_an_empty_file_is_a_failed_export_not_a_background(read, kind):
    assert read(kind, "")[1].fatal


def test_text_that_is_not_utf8_is_named(read):
    assert "UTF-8" in read("yolo", CLEAN["yolo"].encode("utf-16"))[1].fatal[0].message


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(fields, "MAX_FILE_BYTES", 10)
    assert "Split it" in read("coco", CLEAN["coco"])[1].fatal[0].message


@pytest.mark.parametrize("kind", CLEAN)
@given(
    start=st.floats(0, 1), length=st.integers(0, 30), junk=st.text('09.e-" <>[]{},\n', max_size=4)
)
def test_damage_gives_finite_boxes_or_a_fault_and_never_a_crash(read, kind, start, length, junk):
    text = CLEAN[kind]
    at = int(start * len(text))
    labels, _ = read(kind, text[:at] + junk + text[at + length :])
    assert all(math.isfinite(value) for label in labels for value in label.box)


def test_yolo_polygons_and_rotated_boxes(read):
    labels, _ = read("yolo", "0 .1 .2 .5 .1 .6 .3 .2 .4\nship .1 .1 .3 .1 .2 .2")
    assert [label.box for label in labels] == [(0.1, 0.1, 0.6, 0.4), (0.1, 0.1, 0.3, 0.2)]
    assert labels[1].polygons == [[0.1, 0.1, 0.3, 0.1, 0.2, 0.2]]


@pytest.mark.parametrize("names", ["[no, '007']", "\n\t- no\n\t- 007", "\n  1: 007\n  0: no"])
def test_yaml_names_stay_text(tmp_path, names):
    path = write_text(tmp_path / "data.yaml", f"nc: 5\nnames: {names}\ntest:\n")
    assert yolo.read_yaml(path, Faults()).names == {0: "no", 1: "007"}


def test_dota_difficulty_is_optional_and_two_means_cut(read):
    row = " ".join(map(str, corners(BOXES[0])))
    labels, _ = read("dota", f"{row} ship\n{row} ship 1\n{row} cargo ship 2")
    assert [(label.name, label.difficult) for label in labels] == [
        ("ship", False),
        ("ship", True),
        ("cargo ship", True),
    ]


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


FRACTIONS = tags(xmin=10.5, ymin=20, xmax=40.5, ymax=30)


@pytest.mark.parametrize(
    ("shape", "box", "points"),
    [
        (tags(bndbox=FRACTIONS), (10.5, 20, 40.5, 30), 0),
        (tags(bndbox=tags(xmin=0, ymin=1, xmax=9, ymax=9)), (0, 0, 9, 9), 0),
        (tags(part=tags(name="mast", bndbox=""), BNDBOX=FRACTIONS), (10.5, 20, 40.5, 30), 0),
        (tags(robndbox=tags(cx=30, cy=30, w=20, h=10, angle=math.pi / 2)), (25, 20, 35, 40), 4),
        (tags(polygon=tags(x1=1, y1=2, x2=9, y2=2, x3=5, y3=8)), (1, 2, 9, 8), 3),
        (
            tags(bndbox=FRACTIONS, attributes=tags(attribute=tags(name="rotation", value=90))),
            (20.5, 10, 30.5, 40),
            4,
        ),
    ],
)
def test_voc_shapes_of_the_labelling_tools(read, shape, box, points):
    (label,), faults = read("voc", tags(annotation=tags(object=tags(name="ship") + shape)))
    assert label.box == pytest.approx(box)
    assert (sum(map(len, label.polygons)), faults) == (2 * points, [])


@pytest.mark.parametrize(
    ("change", "box", "difficult"),
    [
        ({"bbox": []}, BOXES[0], False),
        ({"bbox": [0, 0, 0, 0], "area": -1}, BOXES[0], False),
        ({"bbox": ["10", "20", "30", "10"], "image_id": "0", "iscrowd": "0"}, BOXES[0], False),
        ({"segmentation": {"counts": "x", "size": [64, 96]}, "iscrowd": 1}, BOXES[0], True),
        ({"bbox": [10, 20, 40, 30], "bbox_mode": 0}, BOXES[0], False),
        ({"segmentation": [], "attributes": {"rotation": 90.0}}, (20, 10, 30, 40), False),
    ],
)
def test_coco_annotations_of_the_labelling_tools(read, change, box, difficult):
    document = coco_document({"a.jpg": BOXES})
    document["annotations"][0].update(change)
    document["annotations"][1]["id"] = 0
    labels, faults = read("coco", json.dumps(document))
    assert (len(labels), labels[0].difficult, faults) == (2, difficult, [])
    assert labels[0].box == pytest.approx(box)


def test_one_coco_id_for_two_images_is_refused(read):
    document = coco_document({"a.jpg": BOXES, "b.jpg": []})
    document["images"][1]["id"] = 0
    assert "both a.jpg and b.jpg" in read("coco", json.dumps(document))[1].fatal[0].message


def test_coco_reader_agrees_with_pycocotools(real_data):
    path = real_data / "ssdd/annotations/test.json"
    with contextlib.redirect_stdout(io.StringIO()):
        reference = COCO(path)
    sheets = coco.read(path, Faults())
    assert len(sheets) == 232
    for sheet in sheets:
        boxes = [entry["bbox"] for entry in reference.imgToAnns[sheet.image_id]]
        assert [label.box for label in sheet.labels] == [
            (x, y, x + width, y + height) for x, y, width, height in boxes
        ]


def test_yaml_aliases_are_not_spelled_out(tmp_path):
    path = write_text(tmp_path / "data.yaml", f"names: [ship]\npath: {ALIASES}\n")
    assert yolo.read_yaml(path, Faults()).base == ""
