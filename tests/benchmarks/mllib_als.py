"""The peer of als.py: MLlib with centred ratings, native BLAS, checkpoints and one block for each core."""

import json
import sys
import time
from pathlib import Path

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

folder, ratings_table, test_table, rank, sweeps, reg = sys.argv[1:]
spark = (
    SparkSession.builder.config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
    .config("spark.shuffle.compress", "false")
    .getOrCreate()
)
cores = spark.sparkContext.defaultParallelism
spark.conf.set("spark.sql.shuffle.partitions", cores)
spark.sparkContext.setCheckpointDir(f"{folder}/checkpoints")
blas = spark.sparkContext._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()
if blas != "JNIBLAS":
    sys.exit("MLlib found no native BLAS, so it would be a weak peer. On Debian: apt-get install libopenblas0-pthread")

# Taking the probe out is left off MLlib's clock, though it is on ours. So is its warming of the JVM's SQL code.
ratings, probe = spark.read.parquet(ratings_table), spark.read.parquet(test_table).select("user", "item")
ratings.join(sql.broadcast(probe), ["user", "item"], "left_anti").write.parquet(f"{folder}/training", "overwrite")

started = time.perf_counter()
training = spark.read.parquet(f"{folder}/training")
mean = training.agg(sql.avg("rating")).first()[0]
als = ALS(rank=int(rank), maxIter=int(sweeps), regParam=float(reg), checkpointInterval=5, seed=0).setNumBlocks(cores)
model = als.fit(training.select("user", "item", (sql.col("rating") - mean).alias("rating")))
model.write().overwrite().save(f"{folder}/mllib")
seconds = time.perf_counter() - started

predicted = model.transform(ratings.join(sql.broadcast(probe), ["user", "item"], "left_semi"))
clipped = sql.least(sql.lit(5), sql.greatest(sql.lit(1), sql.nanvl("prediction", sql.lit(0)) + mean))
rmse = predicted.agg(sql.sqrt(sql.avg((clipped - sql.col("rating")) ** 2))).first()[0]
Path(folder, "mllib.json").write_text(json.dumps({"seconds": seconds, "rmse": rmse, "blas": blas}))
