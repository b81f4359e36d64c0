"""Predict hotel cancellations in a SQL view, and in Python, C and Java without rulebridge."""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
from hotel import bookings

import rulebridge as rb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where to write the files")
folder = parser.parse_args().folder
here = Path(__file__).resolve().parent
folder.mkdir(parents=True, exist_ok=True)
os.chdir(folder)

print("== 1. Learn from past bookings")
bookings(range(1, 4001), seed=1).to_csv("past.csv", index=False)
# With `positive`, every rule is a reason to expect a cancellation.
rules = rb.learn("past.csv", target="outcome", positive="cancels", ignore=["booking_id"])
rules.save("cancellation.rules")
print(rules)

upcoming = bookings(range(4001, 4501), seed=2).drop(columns="outcome")
upcoming.to_csv("upcoming.csv", index=False)

print("== 2. Put the rules in a SQL view")
view = rules.export("sql", dialect="sqlite", table="bookings", view="forecast", probabilities=True)
Path("forecast.sql").write_text(view, encoding="utf-8")
print(rb.verify(rules, "sql", file="forecast.sql", data=upcoming))

database = sqlite3.connect("hotel.db")
upcoming.to_sql("bookings", database, index=False, if_exists="replace")
database.executescript(f"DROP VIEW IF EXISTS forecast; {view}")
# From here on, anything that can query the database gets the answers, also for rows added later.
query = """
    SELECT rule, prediction, count(*) AS bookings,
           round(sum(probability_cancels * nights * price_per_night)) AS revenue_at_risk
    FROM forecast GROUP BY rule, prediction ORDER BY revenue_at_risk DESC
"""
print(pd.read_sql(query, database).to_string(index=False))
in_sql = pd.read_sql("SELECT booking_id FROM forecast WHERE prediction = 'cancels'", database)
database.close()

print("\n== 3. Put them in a Python program")
Path("app").mkdir(exist_ok=True)
Path("app/cancellation_rules.py").write_text(rules.export("python"), encoding="utf-8")
shutil.copy(here / "front_desk.py", "app")
print(rb.verify(rules, "python", file="app/cancellation_rules.py", data=upcoming))

# -E and -S hide every installed package, so this Python has only its standard library.
bare_python = [sys.executable, "-E", "-S"]
attempt = subprocess.run([*bare_python, "-c", "import rulebridge"], cwd="app", capture_output=True)
print("rulebridge can be imported there:", attempt.returncode == 0)
with Path("reconfirm.csv").open("wb") as file:
    subprocess.run([*bare_python, "app/front_desk.py", "upcoming.csv"], stdout=file, check=True)
in_python = pd.read_csv("reconfirm.csv")
print(in_python.head().to_string(index=False))

print("\n== 4. Put them in a C program and a Java program")
Path("compiled").mkdir(exist_ok=True)
rules.export(output="compiled/cancellation.h", name="cancellation")
rules.export(output="compiled/Cancellation.java")
java = ["java", "-cp", "compiled", "Bookings"]
programs = [
    ("C", "cancellation.h", "kiosk.c", "cc kiosk.c -o kiosk -lm", ["compiled/kiosk"]),
    ("Java", "Cancellation.java", "Bookings.java", "javac -cp . Bookings.java", java),
]
named = {"the view": in_sql["booking_id"], "the Python program": in_python["booking_id"]}
for language, export, source, build, command in programs:
    compiler, *arguments = build.split()
    shutil.copy(here / source, "compiled")
    if not shutil.which(compiler):
        print(f"{compiler} is not installed, so the {language} program is left out")
        continue
    print(rb.verify(rules, file=f"compiled/{export}", data=upcoming))
    subprocess.run([compiler, *arguments], cwd="compiled", check=True)
    ids = subprocess.check_output(command, input=Path("upcoming.csv").read_bytes())
    named[f"the {language} program"] = map(int, ids.split())

print("\n== 5. Compare")
expected = set(upcoming["booking_id"][rules.predict(upcoming) == "cancels"])
print(f"rulebridge expects {len(expected)} of {len(upcoming)} bookings to cancel")
for place, ids in named.items():
    print(f"{place} names the same ones:", set(ids) == expected)
