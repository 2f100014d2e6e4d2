import unicodedata

import pytest

from spcrf import InputError
from spcrf_cli.datasets.pairing import Item, Source, pair_files, read_list


@pytest.fixture
def pair(tmp_path):
    """Make two folders with files of these names, and pair them."""

    def make(scores, images, **options):
        for folder, names in (("scores", scores), ("images", images)):
            for name in names:
                (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / folder / name).touch()
        pairs = pair_files(
            Source(tmp_path / "scores", [".npy"], "score file"),
            Source(tmp_path / "images", [".jpg", ".png", ".gz", ".nii.gz"], "image"),
            **options,
        )
        return {pair.stem: pair.problem or [path.name for path in pair.paths] for pair in pairs}

    return make


def test_names_as_people_have_them(pair):
    stems = ["a b", "v1.2.final", "город/猫", "deep/er/x", "x"]
    pairs = pair([f"{stem}.NPY" for stem in stems], [f"{stem}.JPG" for stem in stems])
    assert list(pairs) == sorted(stems)
    assert pairs["v1.2.final"] == ["v1.2.final.NPY", "v1.2.final.JPG"]


def test_an_extension_of_two_parts(pair):
    expected = {"a.1": ["a.1.npy", "a.1.NII.gz"]}
    assert pair(["a.1.npy"], ["a.1.NII.gz"]) == expected
    assert pair(["b.npy"], [], stems=["a.1.nii.gz"]) == expected


def test_one_file_may_hold_the_items_of_many_pairs(pair, tmp_path):
    class Catalogue(Source):
        def items(self, exclude, errors):
            return [Item(self.role, name, self.root) for name in self.root.read_text().split()]

    pair([], ["a.jpg", "b.jpg", "../scores/a.npy"])
    (catalogue := tmp_path / "all.json").write_text("b a")
    images = Source(tmp_path / "images", [".jpg"], "image")
    pairs = pair_files(Catalogue(catalogue, [".json"], "annotation"), images)
    found = [(pair.stem, pair["annotation"], pair["image"].name) for pair in pairs]
    assert found == [("a", catalogue, "a.jpg"), ("b", catalogue, "b.jpg")]


def test_stray_files_are_passed_over(pair):
    strays = [".DS_Store", "._a.npy", "Thumbs.db", "a.pkl", ".ipynb_checkpoints/a.npy"]
    assert pair(["a.npy", *strays], ["a.jpg", "a.xml"]) == {"a": ["a.npy", "a.jpg"]}


def test_accents_pair_across_systems(pair):
    decomposed = unicodedata.normalize("NFD", "café.jpg")
    assert pair(["café.npy"], [decomposed]) == {"café": ["café.npy", decomposed]}


def test_the_first_source_drives(pair, caplog):
    caplog.set_level("INFO", "spcrf")
    pairs = pair(["a.npy", "b.npy"], ["a.jpg", "c.jpg", "d.jpg"])
    assert list(pairs) == ["a", "b"]
    assert "b.npy: no image of that name" in pairs["b"]
    assert "Left out 2 of the 3 files" in caplog.text


def test_two_files_with_one_stem_fail_alone(pair):
    pairs = pair(["a.npy", "b.npy"], ["a.jpg", "a.png", "b.jpg"])
    assert all(word in pairs["a"] for word in ("a.jpg", "a.png", "one stem"))
    assert pairs["b"] == ["b.npy", "b.jpg"]


@pytest.mark.parametrize(("score", "image"), [("_logits", ""), ("", "_leftImg8bit"), (".jpg", "")])
def test_an_ending_on_one_side_is_found(pair, score, image):
    pairs = pair([f"s_1{score}.npy", f"s_2{score}.npy"], [f"s_1{image}.jpg", f"s_2{image}.jpg"])
    assert pairs == {stem: [f"{stem}{score}.npy", f"{stem}{image}.jpg"] for stem in ("s_1", "s_2")}


def test_flat_names_find_their_folders_unless_two_have_them(pair):
    pairs = pair(["a.npy", "b.npy"], ["x/a.jpg", "x/b.jpg", "y/b.jpg"])
    assert pairs["a"] == ["a.npy", "a.jpg"]
    assert "one stem" in pairs["b"]


def test_endings_on_both_sides_are_not_guessed(pair):
    assert "--suffix" in pair(["1_left.npy"], ["1_right.jpg"])["1_left"]
    assert pair([], [], suffixes=["_left", "_right"]) == {"1": ["1_left.npy", "1_right.jpg"]}


def test_several_endings_need_a_choice(pair):
    with pytest.raises(InputError, match="--suffix"):
        pair(["a.npy"], ["a_rgb.png", "a_depth.png"])
    assert pair([], [], suffixes=["_rgb"]) == {"a": ["a.npy", "a_rgb.png"]}


def test_a_list_selects_and_must_be_covered(pair):
    names = ["a", "b", "c", "in/d"]
    stems = ["a", "a", "b.jpg", "in\\d", "lost"]
    pairs = pair([f"{n}.npy" for n in names], [f"{n}.jpg" for n in names], stems=stems)
    assert list(pairs) == ["a", "b", "in/d", "lost"]
    assert pairs["lost"].startswith("lost: no score file")


def test_lists_from_windows(tmp_path):
    (path := tmp_path / "val.txt").write_bytes(b"\xef\xbb\xbfa b \r\n\r\n\t007\r\n")
    assert read_list(path) == ["a b", "007"]


@pytest.mark.parametrize("content", [b"", b" \n", "a\n".encode("utf-16")])
def test_unusable_lists_are_named(tmp_path, content):
    (path := tmp_path / "val.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"val\.txt"):
        read_list(path)


def test_single_files(pair, tmp_path):
    pair(["a.npy", "b.npy"], ["b.jpg", "photo.jpg"])

    def stems_and_images(scores, images):
        sources = Source(tmp_path / scores, [".npy"], ""), Source(tmp_path / images, [".jpg"], "")
        return [(pair.stem, pair.paths[1].name) for pair in pair_files(*sources)]

    assert stems_and_images("scores/a.npy", "images/photo.jpg") == [("a", "photo.jpg")]
    assert stems_and_images("scores/b.npy", "images") == [("b", "b.jpg")]
    assert stems_and_images("scores", "images/b.jpg") == [("b", "b.jpg")]


def test_links_are_followed_but_not_in_circles(pair, tmp_path):
    pair(["linked/a.npy"], ["spare.jpg", "../elsewhere/a.jpg"])
    (tmp_path / "images/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "scores/linked/loop").symlink_to(tmp_path / "scores")
    assert pair([], []) == {"linked/a": ["a.npy", "a.jpg"]}


def test_an_empty_folder_says_what_was_expected(pair):
    with pytest.raises(InputError, match=r"found no score file; expected \.npy"):
        pair(["a.mat"], ["a.jpg"])
