import pytest

from spcrf import InputError
from spcrf_cli.datasets.classes import read_classes, read_label_map

NAMES = ("café", "traffic light")
COLORS = [[1, 2, 3], [128, 0, 0]]


@pytest.fixture
def save(tmp_path):
    def write(text):
        path = tmp_path / ("list.json" if text[:1] in ("[", "{") else "list.txt")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "café\ntraffic light",
        "\ufeff café \r\n\r\n# a remark\r\ntraffic\xa0light\r\n",
        "name\ncafé\ntraffic light",
        "1: traffic light\n0: café\n255: void",
        "__ignore__\ncafé\ntraffic light",
        'sep=;\nRemarks;Class name;ID\nx;café;0\n;"traffic light";1\n;;',
        "name,pixels\ncafé,10\ntraffic light,5\nTotal,15",
        "id,name,pixels\n0,café,10\n1,traffic light,5\nTotal,,15",
        '["café", "traffic light"]',
        '{"traffic light": 1, "café": 0}',
        '{"model_type": "segformer", "id2label": {"0": "café", "1": "traffic light"}}',
    ],
)
def test_names(save, text):
    classes = read_classes(save(text))
    assert (classes.names, classes.colors) == (NAMES, None)


@pytest.mark.parametrize(
    "text",
    [
        "café 1 2 3\ntraffic light 128 0 0",
        "name r g b\ncafé 1 2 3\ntraffic light 128 0 0",
        "1 2 3\tcafé\n128 0 0\ttraffic light",
        "0 café (1, 2, 3)\n1 traffic light (128, 0, 0)",
        "café #010203\ntraffic light #800000",
        "# label:color_rgb:parts:actions\ncafé:1,2,3::\ntraffic light:128,0,0::",
        "Our classes\n,b,g,r,name,note\n,3.0,2.0,1.0,café,x\n,0,0,128,traffic light,",
        '{"café": [1, 2, 3], "traffic light": [128, 0, 0]}',
    ],
)
def test_names_with_colours(save, text):
    classes = read_classes(save(text))
    assert (classes.names, classes.colors.tolist()) == (NAMES, COLORS)


def test_names_that_look_like_something_else(save):
    names = ("name tag", "2 seater", "label", "person, individual", "zone 3", "red")
    assert read_classes(save("\n".join(names))).names == names


@pytest.mark.parametrize(
    "text",
    [
        "0 void\n7 0\n8 1\n9 1",
        "\ufeffid,trainId,name\r\n0,-1,ego\r\n7.0,0.0,road\r\n8,1,\r\n9,1,wall\r\n",
        "0 -> ignore\n7: 0  # road 1\n8-9 = 1",
        '{"0": -1, "7": 0, "8": 1, "9": 1}',
    ],
)
def test_label_maps(save, text):
    assert read_label_map(save(text)) == {0: -1, 7: 0, 8: 1, 9: 1}


def test_a_star_maps_the_other_ids(save):
    label_map = read_label_map(save("* void\n7 0"))
    assert (label_map[7], label_map[300]) == (0, -1)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_classes, "", "empty"),
        (read_classes, "# nothing", "no classes"),
        (read_classes, "sky 1 2 3\nroad", "'road' needs a colour"),
        (read_classes, "sky 1 2 300", "0 to 255"),
        (read_classes, "1 sky\n2 road", "id 1 where 0"),
        (read_classes, "sky".encode("utf-16"), "UTF-8"),
        (read_classes, '["sky"', "JSON"),
        (read_classes, '[{"id": 0, "name": "sky"}]', "expected"),
        (read_classes, "id,name\n1,road\n0,sky\n,draft", "lacks a name or an id"),
        (read_classes, "name,area\n,km2\nsky,3", "lacks a name or an id"),
        (read_label_map, "7 0\n8", "line 2"),
        (read_label_map, "7 0\n7 1", "twice"),
        (read_label_map, "0-9999999999 1", "65535"),
        (read_label_map, "trainId,id\n0,7", "first"),
    ],
)
def test_refusals_name_the_file_and_the_cause(save, read, text, message):
    with pytest.raises(InputError, match=f"list.*{message}"):
        read(save(text))
