"""Generate a table of employees: `python -m datasets.samples.staff` rewrites staff.csv."""

from pathlib import Path
from random import Random

from datasets import SAMPLES

EMPLOYEE_COUNT = 600
SEED = 1
HEADER = "id,department,age,years,salary,overtime,sick days,commute km"
BASE_SALARIES = {"sales": 34, "support": 28, "engineering": 52, "warehouse": 25}  # thousands


def draw_employee(staff_id: int, random: Random) -> str:
    """Return a CSV row. Salary depends on department and years, and sick days on overtime."""
    department = random.choice(list(BASE_SALARIES))
    age = random.randint(20, 64)
    years = round((age - 19) * random.uniform(0.1, 0.8))
    salary = round(BASE_SALARIES[department] + 1.1 * years + random.gauss(0, 4), 1) * 1000
    overtime = round(random.expovariate(1 / 6) * 2) / 2
    sick_days = max(0, round(random.gauss(10 if overtime > 10 else 4, 3)))
    commute = "?" if random.random() < 0.03 else f"{random.lognormvariate(2.2, 0.6):.1f}"
    return (
        f"{staff_id},{department},{age},{years},{salary:.0f},{overtime:.1f},{sick_days},{commute}"
    )


def write_sample(directory: Path) -> None:
    random = Random(SEED)
    lines = [HEADER, *(draw_employee(1001 + index, random) for index in range(EMPLOYEE_COUNT))]
    (directory / "staff.csv").write_bytes("".join(f"{line}\n" for line in lines).encode())


if __name__ == "__main__":
    write_sample(SAMPLES)
