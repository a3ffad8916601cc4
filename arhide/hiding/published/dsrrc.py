"""DSRRC: cluster the rules by consequent, and remove it from each cluster's most sensitive rows.

After Modi et al. (2010), as docs/methods.md specifies it.
"""

from collections.abc import Sequence

import numpy as np

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import (
    cluster_by_consequent,
    count_sensitivities,
    hide_cluster,
)
from arhide.model.arrays import to_rows
from arhide.model.rule import Rule


def run_dsrrc(draft: Draft, sensitive: Sequence[Rule]) -> None:
    for cluster in cluster_by_consequent(sensitive):
        # One sort suffices: a removal changes only the score of a row that is then no candidate.
        rows = draft.supporting(*cluster)
        scores = draft.scores(rows, count_sensitivities(cluster))
        hide_cluster(draft, cluster, to_rows(rows)[np.argsort(-scores, kind="stable")])


METHOD = Method("dsrrc", run_dsrrc, one_item_in="consequent")
