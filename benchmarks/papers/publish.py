"""Copy the last full results into the docs: `python -m benchmarks.papers.publish`.

A page includes the table brda-table-2 with the lines `<!-- generated: brda-table-2 -->` and
`<!-- end -->`, and a figure by linking to `figures/brda-figures-4-5.png`.
"""

import re
import shutil
from pathlib import Path

from benchmarks.papers.results import RESULTS_DIRECTORY

DOCS = Path(__file__).parents[2] / "docs"

_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_FIGURE = re.compile(r"\(figures/([\w-]+\.png)\)")


def publish_results(results: Path, docs: Path) -> None:
    """Refresh each table and figure that has a result, and name those that have none."""

    def has_result(name: str) -> bool:
        if not (results / name).exists():
            print(f"{name}: no result, so it is unchanged")
        return (results / name).exists()

    def refresh_block(block: re.Match[str]) -> str:
        if not has_result(name := f"{block[2]}.md"):
            return block[0]
        return f"{block[1]}\n{(results / name).read_text(encoding='utf-8')}\n{block[3]}"

    (docs / "figures").mkdir(exist_ok=True)
    for page in sorted(docs.glob("*.md")):
        old = page.read_text(encoding="utf-8")
        if (new := _BLOCK.sub(refresh_block, old)) != old:
            page.write_text(new, encoding="utf-8")
        for name in filter(has_result, _FIGURE.findall(old)):
            shutil.copyfile(results / name, docs / "figures" / name)


if __name__ == "__main__":
    publish_results(RESULTS_DIRECTORY, DOCS)
