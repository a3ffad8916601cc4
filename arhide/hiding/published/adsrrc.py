"""ADSRRC: the clusters of DSRRC, with the rows sorted once, by their sensitivity to all rules.

After Shah et al. (2012), as docs/methods.md specifies it.
"""

from collections.abc import Sequence

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import (
    cluster_by_consequent,
    hide_cluster,
    sort_by_sensitivity,
)
from arhide.model.rule import Rule


def run_adsrrc(draft: Draft, sensitive: Sequence[Rule]) -> None:
    order = sort_by_sensitivity(draft, sensitive)
    for cluster in cluster_by_consequent(sensitive):
        hide_cluster(draft, cluster, order)


METHOD = Method("adsrrc", run_adsrrc, one_item_in="consequent")
