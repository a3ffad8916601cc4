"""Mine with PyFIM: with_pyfim.py ALGORITHM DATA OUTPUT COUNT CONFIDENCE LENGTH (0 for none)."""

import sys

import fim


def main(algorithm: str, data: str, output: str, count: str, confidence: str, length: str) -> None:
    with open(data) as file:
        baskets = [line.split() for line in file]
    mine = getattr(fim, algorithm)
    options = {"supp": -int(count)} | ({"zmax": int(length)} if int(length) else {})
    if float(confidence):
        # Mode "o" applies the support to all the rule's items, not to its antecedent.
        percent = 100 * float(confidence)
        rules = mine(baskets, target="r", conf=percent, zmin=2, mode="o", report="acl", **options)
        lines = (
            f"{' '.join(body)} ==> {head} #SUP: {support_count} "
            f"#CONF: {rule_confidence:.4f} #LIFT: {lift:.3f}\n"
            for head, body, support_count, rule_confidence, lift in rules
        )
    else:
        itemsets = mine(baskets, target="s", report="a", **options)
        lines = (f"{' '.join(items)} ({support_count})\n" for items, support_count in itemsets)
    with open(output, "w") as file:
        file.writelines(lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
