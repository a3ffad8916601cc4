"""Mine with mlxtend: with_mlxtend.py DATA OUTPUT SUPPORT CONFIDENCE LENGTH (0 for none)."""

import sys

import pandas
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder


def main(data: str, output: str, support: str, confidence: str, length: str) -> None:
    with open(data) as file:
        baskets = [line.split() for line in file if line.strip()]
    encoder, transaction_count = TransactionEncoder(), len(baskets)
    frame = pandas.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    itemsets = fpgrowth(frame, float(support), use_colnames=True, max_len=int(length) or None)
    if float(confidence):
        metrics = ["support", "confidence", "lift"]
        rules = association_rules(itemsets, min_threshold=float(confidence), return_metrics=metrics)
        lines = (
            f"{' '.join(rule.antecedents)} ==> {' '.join(rule.consequents)} "
            f"#SUP: {round(rule.support * transaction_count)} "
            f"#CONF: {rule.confidence:.4f} #LIFT: {rule.lift:.3f}\n"
            for rule in rules.itertuples()
        )
    else:
        lines = (
            f"{' '.join(itemset.itemsets)} ({round(itemset.support * transaction_count)})\n"
            for itemset in itemsets.itertuples()
        )
    with open(output, "w") as file:
        file.writelines(lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
