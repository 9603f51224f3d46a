import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from edgecancer import splits
from edgecancer.data import Dataset, Sample, Source, benign_classes, load_dataset
from edgecancer.errors import EdgeCancerError
from edgecancer.files import atomic
from edgecancer.parallel import in_order


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def labels(source):
    return {sample.path: sample.label for sample in load_dataset(source).samples}


def test_classes_are_folders_at_any_depth(tmp_path):
    touch(tmp_path, "colon/aca/1.JPG", "train/n/2.png", "test/n/3.tif", "colon/aca/._1.JPG")
    touch(tmp_path, "__MACOSX/n/2.png", "colon/aca/Thumbs.db")
    (tmp_path / "colon/aca/loop").symlink_to(tmp_path)
    expected = {"colon/aca/1.JPG": "aca", "test/n/3.tif": "n", "train/n/2.png": "n"}
    assert labels(Source(tmp_path)) == expected
    assert labels(Source(tmp_path, classes=["aca"])) == {"colon/aca/1.JPG": "aca"}
    with pytest.raises(EdgeCancerError, match="Did you mean 'aca'"):
        labels(Source(tmp_path, classes=["acca"]))


def test_folders_of_one_name_stay_different_classes(tmp_path):
    touch(tmp_path, "colon/normal/1.jpg", "lung/normal/1.jpg")
    assert load_dataset(Source(tmp_path)).classes == ("colon/normal", "lung/normal")


def test_an_image_beside_the_classes_is_named(tmp_path):
    touch(tmp_path, "a/1.jpg", "b/2.jpg", "stray.jpg")
    with pytest.raises(EdgeCancerError, match=r"stray\.jpg"):
        labels(Source(tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.jpg,benign\nb c.jpg,tumour\n",
        "a.jpg,benign\nb c.jpg,tumour",
        "\ufeffFile;Label\r\nA.JPG;benign\r\n;\r\nb c.jpg;tumour\r\n",
        "name,patient ID, grade\ra,4, benign\rb c,5, tumour\rabsent,6, benign\r",
        "Our labels, 2026,\n\nlabel,notes,file\nbenign,x,C:\\scans\\a.jpg\ntumour,y,./b c.jpg\n",
        'file\tlabel\n"a.jpg"\t"benign"\nb c.jpg \t tumour\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    touch(tmp_path, "a.jpg", "b c.jpg")
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert labels(Source(tmp_path, tmp_path / "t.csv")) == {"a.jpg": "benign", "b c.jpg": "tumour"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\nx/a.jpg,p\n", "no label for y/a.jpg"),
        ("file,label\na.jpg,p\n", "line 2: 'a.jpg' could be x/a.jpg, y/a.jpg"),
        ("file,label\nx/a.jpg,p\nx/a.jpg,q\n", "two labels"),
        ("file,colour,size\nx/a.jpg,p,q\ny/a.jpg,p,q\n", "--label-column"),
        ("file,label\nz.jpg,p\n", "No column"),
        ("", "two columns"),
        ("file,label\nx/a.jpg,\ny/a.jpg,\n", "column is empty"),
        ("file,label,patient\nx/a.jpg,,1\ny/a.jpg,,2\n", "--label-column"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    touch(tmp_path, "x/a.jpg", "y/a.jpg")
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(EdgeCancerError, match=message):
        labels(Source(tmp_path, tmp_path / "t.csv"))


def test_the_glas_table_as_distributed(real_data):
    table = real_data / "glas/Grade.csv"
    dataset = load_dataset(Source(real_data / "glas", table, table))
    assert (dataset.classes, dataset.grouped_by) == (("benign", "malignant"), "patients")
    assert len(dataset.samples) == 105


def test_benign_classes_are_known_by_name():
    benign = ("colon_n", "Bengin cases", "Normal cases", "NORM", "non-cancer", "lung/healthy")
    assert (
        benign_classes((*benign, "colon_aca", "Malignant cases", "abnormal", "TUM", "not_benign"))
        == benign
    )


@pytest.mark.parametrize("seed", range(25))
def test_a_split_parts_no_group_and_has_every_class_everywhere(seed):
    rng, samples = np.random.default_rng(seed), []
    many = seed % 2
    for label in "abc":
        for group in range(rng.integers(60, 90) if many else rng.integers(3, 8)):
            size = rng.integers(1, 6 if many else 40)
            samples += [
                Sample(f"{label}{group}-{n}.jpg", label, f"{label}{group}") for n in range(size)
            ]
    split = splits.assign(Dataset(Path(), tuple(samples)), seed=seed)
    sides = defaultdict(set)
    for sample in split.samples:
        sides[sample.group].add(sample.split)
    assert all(len(found) == 1 for found in sides.values())
    counts = Counter((sample.label, sample.split) for sample in split.samples)
    assert len(counts) == 9
    if many:
        for side, share in zip(splits.SPLITS, splits.SHARES, strict=True):
            assert len(split.only(side).samples) / len(samples) == pytest.approx(share, abs=0.02)


def test_a_class_with_too_few_groups_is_named():
    samples = [Sample(f"{n}.jpg", "rare" if n < 2 else "usual", str(n)) for n in range(20)]
    with pytest.raises(EdgeCancerError, match="'rare' has 2 images in 2"):
        splits.assign(Dataset(Path(), tuple(samples)))


def test_a_split_file_keeps_names_as_text_and_reads_back(tmp_path):
    names = ["=1+1.jpg", "'=x.jpg", "@a,b.jpg", 'é "q"\n.jpg', "-1.jpg"]
    dataset = Dataset(tmp_path, tuple(Sample(name, "+", "g", "train") for name in names))
    splits.write_split(tmp_path / "split.csv", dataset)
    with open(tmp_path / "split.csv", encoding="utf-8", newline="") as stream:
        assert not any(cell[0] in "=+-@" for row in csv.reader(stream) for cell in row)
    assert splits.read_split(tmp_path / "split.csv", tmp_path) == dataset


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "model") as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "old"}


def test_threads_keep_order_and_read_only_a_little_ahead():
    source = iter(range(10_000))
    results = in_order(lambda n: n * n, source, 3)
    assert [next(results) for _ in range(500)] == [n * n for n in range(500)]
    assert next(source) < 700
