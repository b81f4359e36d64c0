"""Each reader and writer of tables beside its fastest peer, at 1, 10 and 100 times a usual size.

python benchmarks/tables.py [--cpu] [--read-only] [FORMAT ...]

The tables are generated, with 14 number and 7 text columns. Each figure comes from a process of its
own. A cell shows seconds, without imports, and the process's peak memory in MB. `predict` is the
whole command; its peers only copy the table. Needs polars and liac-arff, and Linux for the memory.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import print_table
from interfaces import generate

import rulebridge as rb

#: The usual number of rows.
USUAL = {"csv": 10_000, "csv.gz": 10_000, "parquet": 10_000, "jsonl": 10_000}
USUAL |= {"xlsx": 500, "arff": 2_000, "tab": 2_000, "data": 2_000}
PANDAS, POLARS = "import pandas as pd, pyarrow.csv", "import polars as pl"
OURS = "import rulebridge as rb; rb.read_table"
COMMAND = "from rulebridge.cli import main; import rulebridge.cli.answers, rulebridge.cli.predict"
CSV_PEERS = {
    "pandas, pyarrow engine": (PANDAS, "pd.read_csv(path, engine='pyarrow')"),
    "Polars, to its own frame": (POLARS, "pl.read_csv(path)"),
    "Polars, to a pandas frame": (f"{POLARS}; {PANDAS}", "pl.read_csv(path).to_pandas()"),
}
READERS = {
    "csv": CSV_PEERS,
    "csv.gz": CSV_PEERS,
    "parquet": {"pandas": (PANDAS, "pd.read_parquet(path)")},
    "jsonl": {"Polars": (POLARS, "pl.read_ndjson(path)")},
    "xlsx": {"pandas, calamine engine": (PANDAS, "pd.read_excel(path, engine='calamine')")},
    "arff": {"liac-arff": ("import arff", "arff.load(open(path))")},
    "tab": {"pandas, no types": (PANDAS, "pd.read_csv(path, sep='\\t', skiprows=[1, 2])")},
    "data": {"pandas, no types": (PANDAS, "pd.read_csv(path, header=None)")},
}
COPIERS = {
    "csv": {"Polars": (POLARS, "pl.scan_csv(path).sink_csv(out)")},
    "parquet": {"Polars": (POLARS, "pl.scan_parquet(path).sink_parquet(out)")},
    "jsonl": {"Polars": (POLARS, "pl.scan_ndjson(path).sink_ndjson(out)")},
    "xlsx": {"pandas": (PANDAS, "pd.read_excel(path, engine='calamine').to_excel(out)")},
}
TIMER = """
import re, sys, time
path, out, rules = sys.argv[1:]
{setup}
clock = time.process_time if {cpu} else time.perf_counter
times, peaks = [], []
while len(times) < 3 and sum(times) < 5:
    start = clock()
    {work}
    times.append(clock() - start)
    peaks += re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print([min(times), int(peaks[0]) / 1000])
"""


def write(table, path, format):
    values = {n: sorted(set(c)) for n, c in table.items() if c.dtype.kind != "f"}

    def kinds(number, listed):
        return {n: listed(values[n]) if n in values else number for n in table}

    if format == "parquet":
        table.to_parquet(path)
    elif format == "jsonl":
        table.to_json(path, orient="records", lines=True)
    elif format == "xlsx":
        table.to_excel(path, index=False)
    elif format == "arff":
        types = kinds("numeric", lambda own: "{" + ",".join(own) + "}")
        header = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
        path.write_text(f"@relation t\n{header}@data\n" + table.to_csv(index=False, header=False))
    elif format == "tab":
        rows = [table, kinds("c", " ".join).values(), [""] * 20 + ["class"]]
        header = "".join("\t".join(row) + "\n" for row in rows)
        path.write_text(header + table.to_csv(sep="\t", index=False, header=False))
    elif format == "data":
        types = "".join(f"{n}: {kind}.\n" for n, kind in kinds("continuous", ", ".join).items())
        path.with_suffix(".names").write_text(f"y.\n{types}")
        table.to_csv(path, index=False, header=False)
    else:
        packing = {"method": "gzip", "compresslevel": 1} if format == "csv.gz" else None
        table.to_csv(path, index=False, compression=packing)


def measure(setup, work, path):
    code = TIMER.format(setup=setup, work=work, cpu="--cpu" in sys.argv)
    paths = [path, path.with_name(f"out-{path.name}"), path.with_name("t.rules")]
    done = subprocess.run([sys.executable, "-c", code, *paths], check=True, capture_output=True)
    seconds, peak = json.loads(done.stdout)
    return f"{seconds:.2g} s, {peak:,.0f} MB"


def lines():
    table = generate(1_000_000)
    predict = "main(['predict', rules, path, '-o', out], standalone_mode=False)"
    with tempfile.TemporaryDirectory() as folder:
        rb.learn(table.head(50_000), "y").save(Path(folder, "t.rules"))
        for format in [name for name in sys.argv[1:] if name in USUAL] or USUAL:
            paths = [Path(folder, f"t{times}.{format}") for times in (1, 10, 100)]
            for times, path in zip((1, 10, 100), paths, strict=True):
                write(table.head(USUAL[format] * times), path, format)
            jobs = {"`read_table`": (OURS, "rb.read_table(path)")}
            jobs |= {f"peer: {name}": job for name, job in READERS[format].items()}
            if format in COPIERS and "--read-only" not in sys.argv:
                jobs["`predict`, to the same format"] = (COMMAND, predict)
                jobs |= {f"peer: a copy by {name}": job for name, job in COPIERS[format].items()}
            for name, job in jobs.items():
                yield format, f"{USUAL[format]:,}", name, *(measure(*job, path) for path in paths)


if __name__ == "__main__":
    print_table(["Format", "Usual rows", "Job", "1x", "10x", "100x"], lines())
