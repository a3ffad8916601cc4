"""Generate two months of sales: `python -m datasets.samples.shop` rewrites the samples."""

import csv
import unicodedata
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

from datasets import SAMPLES

MARCH_BASKET_COUNT, APRIL_BASKET_COUNT = 2000, 1000
SALE_COLUMNS = ["order_id", "date", "line", "product", "quantity", "price"]
FIRST_ORDER_ID = 10_001
SEED = 1

# Prices, in descending order of the probability that a product is bought independently.
PRICES = {
    "whole milk": 1.25, "bananas": 1.10, "bread": 1.60, "eggs": 2.70, "apples": 2.20,
    "dark chocolate": 2.10, "tomatoes": 1.90, "crisps": 1.50, "sparkling water": 0.80,
    "yoghurt": 1.35, "potatoes": 1.75, "orange juice": 2.45, "butter": 2.60, "onions": 0.95,
    "cheddar": 3.40, "carrots": 0.70, "cola": 1.65, "toilet paper": 3.80, "coffee beans": 6.90,
    "biscuits": 1.20, "lemons": 0.90, "cucumber": 0.85, "black tea": 2.30, "ham": 2.75,
    "chicken": 5.40, "lettuce": 0.95, "rice": 1.85, "ice cream": 3.95, "frozen pizza": 3.50,
    "dish soap": 1.70, "lager": 5.50, "red wine": 8.90, "newspaper": 2.00, "pasta": 1.15,
    "garlic": 0.45, "baguette": 1.30, "olive oil": 6.50, "sugar": 1.10, "toothpaste": 2.25,
    "bin bags": 2.40, "honey": 4.20, "avocados": 2.30, "cat food": 4.60, "peanuts": 1.45,
    "oat milk": 1.95, "flour": 1.05, "strawberry jam": 2.35, "blueberries": 2.90,
    "croissants": 2.20, "tomato purée": 0.75, "müsli": 3.10, "flowers": 7.00, "limes": 0.90,
    "crème fraîche": 1.55, "parmesan": 3.90, "basil": 1.25, "brie": 3.20, "tissues": 1.40,
    "tortillas": 1.70, "olives": 2.50, "smoked salmon": 5.20, "nappies": 8.50,
    "baby wipes": 1.60, "jalapeños": 1.80, "black beans": 0.90, "baking powder": 1.15,
    "fig chutney": 3.60, "ginger": 0.65, "cat litter": 5.90, "energy drink": 1.85,
    "throat lozenges": 2.15, "birthday card": 2.80,
}  # fmt: skip

AISLES = {
    "baby": "nappies, baby wipes",
    "soft drinks": "cola, energy drink",
    "drinks": "sparkling water, orange juice, coffee beans, black tea, oat milk",
    "alcohol": "lager, red wine",
    "dairy": "whole milk, eggs, yoghurt, butter, cheddar, crème fraîche, parmesan, brie",
    "fruit": "bananas, apples, lemons, avocados, blueberries, limes",
    "vegetables": "tomatoes, potatoes, onions, carrots, cucumber, lettuce, garlic, basil, ginger",
    "bakery": "bread, baguette, croissants, tortillas",
    "snacks": "dark chocolate, crisps, biscuits, peanuts",
    "meat and fish": "ham, chicken, smoked salmon",
    "frozen": "ice cream, frozen pizza",
    "pantry": "rice, pasta, olive oil, sugar, honey, flour, strawberry jam, tomato purée, müsli, "
    "olives, jalapeños, black beans, baking powder, fig chutney",
    "household": "toilet paper, dish soap, bin bags, tissues",
    "health": "toothpaste, throat lozenges",
    "pets": "cat food, cat litter",
    "kiosk": "newspaper, flowers, birthday card",
}
OWN_BRAND = {"nappies", "baby wipes", "oat milk", "fig chutney", "pasta", "bin bags", "tissues"}

# The fraction of baskets with each pattern, and the probability of each of its products.
PATTERNS = [
    (0.22, {"whole milk": 0.85, "bread": 0.75, "eggs": 0.45, "butter": 0.35}),
    (0.11, {"pasta": 0.95, "tomato purée": 0.8, "parmesan": 0.55, "basil": 0.35, "garlic": 0.2}),
    (0.10, {"müsli": 0.85, "yoghurt": 0.75, "blueberries": 0.5, "bananas": 0.35}),
    (0.10, {"lager": 0.85, "crisps": 0.8, "frozen pizza": 0.4, "peanuts": 0.25}),
    (0.08, {"potatoes": 0.85, "chicken": 0.75, "carrots": 0.65, "onions": 0.35}),
    (0.07, {"croissants": 0.9, "newspaper": 0.65, "orange juice": 0.6, "strawberry jam": 0.25}),
    (0.06, {"tortillas": 0.95, "avocados": 0.7, "jalapeños": 0.65, "black beans": 0.4}),
    (0.06, {"flour": 0.95, "sugar": 0.75, "eggs": 0.7, "baking powder": 0.45, "butter": 0.4}),
    (0.05, {"cat food": 0.95, "cat litter": 0.65}),
    (0.04, {"smoked salmon": 0.85, "crème fraîche": 0.8, "lemons": 0.3}),
    (0.02, {"birthday card": 0.8, "flowers": 0.7}),
    # These patterns give the sensitive rules of the examples.
    (0.06, {"nappies": 0.95, "energy drink": 0.85, "baby wipes": 0.55}),
    (0.07, {"oat milk": 0.95, "dark chocolate": 0.85, "coffee beans": 0.5}),
    (0.06, {"brie": 0.85, "red wine": 0.85, "fig chutney": 0.7, "baguette": 0.35}),
    (0.05, {"throat lozenges": 0.85, "ginger": 0.8, "honey": 0.55, "tissues": 0.4}),
]


def draw_basket(random: Random) -> list[str]:
    """Return one basket's products, in random order."""
    patterns = [probabilities for fraction, probabilities in PATTERNS if random.random() < fraction]
    products = [
        name
        for probabilities in patterns
        for name in probabilities
        if random.random() < probabilities[name]
    ]
    weights = [1 / (rank + 6) for rank in range(len(PRICES))]
    independent_count = int(random.expovariate(0.38)) + (not products)
    products += random.choices(list(PRICES), weights, k=independent_count)
    return sorted(dict.fromkeys(products), key=lambda _: random.random())


def to_fimi_item(name: str) -> str:
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return ascii_name.replace(" ", "_")


def write_samples(directory: Path) -> None:
    """Write March as shop.dat and shop.csv, April as shop-april.csv, and the catalogue."""
    random = Random(SEED)
    march = [draw_basket(random) for _ in range(MARCH_BASKET_COUNT)]
    lines = (" ".join(sorted(map(to_fimi_item, products))) + "\n" for products in march)
    (directory / "shop.dat").write_bytes("".join(lines).encode())
    write_csv(
        directory / "shop.csv",
        SALE_COLUMNS,
        iter_sale_rows(march, date(2024, 3, 1), FIRST_ORDER_ID, random),
    )
    april = [draw_basket(random) for _ in range(APRIL_BASKET_COUNT)]
    rows = iter_sale_rows(april, date(2024, 4, 1), FIRST_ORDER_ID + MARCH_BASKET_COUNT, random)
    write_csv(directory / "shop-april.csv", SALE_COLUMNS, rows)
    aisles = {name: aisle for aisle, names in AISLES.items() for name in names.split(", ")}
    catalog = ([name, "own" if name in OWN_BRAND else "other", aisles[name]] for name in PRICES)
    write_csv(directory / "shop-catalog.csv", ["product", "brand", "aisle"], catalog)


def iter_sale_rows(
    baskets: list[list[str]], start: date, first_order_id: int, random: Random
) -> Iterator[list[object]]:
    _, day_count = monthrange(start.year, start.month)
    for index, products in enumerate(baskets):
        day = start + timedelta(index * day_count // len(baskets))
        for line, name in enumerate(products, 1):
            [quantity] = random.choices([1, 2, 3, 4], [80, 14, 4, 2])
            yield [first_order_id + index, day, line, name, quantity, f"{PRICES[name]:.2f}"]


def write_csv(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    write_samples(SAMPLES)
