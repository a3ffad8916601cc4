import csv
from itertools import groupby

from datasets import SAMPLES
from datasets.samples import shop


def test_committed_samples_match_generator(tmp_path):
    shop.write_samples(tmp_path)
    for name in ("shop.dat", "shop.csv", "shop-april.csv", "shop-catalog.csv"):
        assert (tmp_path / name).read_bytes() == (SAMPLES / name).read_bytes()


def test_csv_and_fimi_samples_contain_same_baskets():
    lines = csv.DictReader((SAMPLES / "shop.csv").read_text("utf-8").splitlines())
    orders = [
        sorted(shop.to_fimi_item(line["product"]) for line in order)
        for _, order in groupby(lines, key=lambda line: line["order_id"])
    ]
    assert orders == [line.split() for line in (SAMPLES / "shop.dat").read_text().splitlines()]
