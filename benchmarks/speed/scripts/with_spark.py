"""Mine with PySpark's FPGrowth on two cores: with_spark.py DIRECTORY OUTPUT SUPPORT CONFIDENCE."""

import os
import sys

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession


def main(directory: str, output: str, support: str, confidence: str) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "10g",
        "spark.ui.enabled": "false",
        "spark.local.dir": os.getcwd(),
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    baskets = spark.read.parquet(directory)
    miner = FPGrowth(itemsCol="items", minSupport=float(support), minConfidence=float(confidence))
    model, transaction_count = miner.fit(baskets), baskets.count()
    model.freqItemsets.cache()  # or the rules would mine them twice
    with open(output, "w") as file:
        for rule in model.associationRules.collect():
            antecedent, consequent = (
                " ".join(map(str, side)) for side in (rule.antecedent, rule.consequent)
            )
            print(
                antecedent,
                "==>",
                consequent,
                "#SUP:",
                round(rule.support * transaction_count),
                file=file,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
