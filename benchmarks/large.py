"""Time, peak memory and accuracy on tables that are not in memory.

python benchmarks/large.py [--rows 30000000] [--database-rows 2000000] [KIND ...]

The rows are those of benchmarks/interfaces.py: 14 number and 6 text columns, and the class. Each
command runs in a process of its own. A server's own memory, and Spark's, is not counted. The
databases are started as the tests start them, so run this from a checkout, on Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

sys.path.append(str(Path(__file__).parents[1]))

from harness import argument_parser, print_table
from interfaces import generate

import rulebridge as rb
from tests.helpers import engines
from tests.sources import stores

MILLION = 1_000_000
FILES = ["parquet", "csv"]
#: A forked process starts with the peak memory of its parent, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SPARK = """
import sys
import rulebridge as rb
from pyspark.sql import SparkSession
command, path, rules = sys.argv[1:]
spark = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()
frame = spark.read.parquet(path)
if command == "learn":
    rb.learn(frame, "y").save(rules)
elif command == "evaluate":
    rb.load(rules).evaluate(frame)
else:
    rb.load(rules).predict(frame).write.format("noop").mode("overwrite").save()
"""


def chunks(rows):
    for seed, start in enumerate(range(0, rows, MILLION), 1):
        yield pa.Table.from_pandas(generate(min(MILLION, rows - start), seed))


def written(kind, rows, folder):
    path, schema = folder / f"table.{kind}", next(chunks(1)).schema
    plain = pa.csv.WriteOptions(quoting_style="none")
    with (
        pa.csv.CSVWriter(path, schema, write_options=plain)
        if kind == "csv"
        else pq.ParquetWriter(path, schema)
    ) as writer:
        for chunk in chunks(rows):
            writer.write_table(chunk)
    return path


def measured(*arguments):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
    )
    if done.returncode:
        sys.exit(done.stderr)
    scale = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return f"{time.perf_counter() - start:.0f} s, {int(done.stdout) / scale:,.0f} MB"


def measure(kind, rows, folder):
    """The figures of `learn`, `evaluate` and `predict`, and the rules."""
    rules = folder / f"{kind}.rules"
    if kind == "spark":
        path, commands = written("parquet", rows, folder), ("learn", "evaluate", "predict")
        return [measured("-c", SPARK, command, path, rules) for command in commands], rb.load(rules)
    if kind in FILES:
        data = [written(kind, rows, folder)]
    else:
        where, name = stores.located(kind, pa.concat_tables(chunks(rows)))
        data = [where, "--table", name]
    commands = [
        ["learn", *data, "--target", "y", "-o", rules],
        ["evaluate", rules, *data],
        ["predict", rules, *data],
    ]
    return [measured("-m", "rulebridge", *command) for command in commands], rb.load(rules)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("kinds", nargs="*", default=[*FILES, *stores.DATABASES, "spark"])
    parser.add_argument("--rows", type=int, default=30 * MILLION)
    parser.add_argument("--database-rows", type=int, default=2 * MILLION)
    given = parser.parse_args()
    unseen = generate(MILLION, 0)

    def line(title, rows, figures, rules):
        accuracy = f"{rules.evaluate(unseen).accuracy:.2%}"
        return [title, f"{rows:,}", *figures, rules.condition_count, accuracy]

    def lines():
        yield line("in memory", MILLION, [""] * 3, rb.learn(generate(MILLION, 1), "y"))
        for kind in given.kinds:
            rows = given.rows if kind in FILES else given.database_rows
            with tempfile.TemporaryDirectory() as folder:
                yield line(kind, rows, *measure(kind, rows, Path(folder)))

    header = ["Table", "Rows", "`learn`", "`evaluate`", "`predict`", "Conditions"]
    with engines.RUNNING:
        print_table([*header, "Accuracy on new rows"], lines())


if __name__ == "__main__":
    main()
