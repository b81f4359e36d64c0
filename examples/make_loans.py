"""Write loans.csv beside this file: 2,000 generated loan applications. No row is a real one."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path


def application(rng):
    return {
        "age": round(rng.triangular(16, 75, 30)),
        "income": round(rng.lognormvariate(8, 0.5), 2) if rng.random() > 0.04 else None,
        "job": rng.choice(["clerk", "manager", "nurse", "self employed", "student"]),
        "home": rng.choice(["own", "rent", "rent", "family"]),
        "late payments": rng.choice([0, 0, 0, 0, 0, 1, 1, 2, 3, 4]),
        "guarantor": rng.random() < 0.3,
        "applied": date(2025, 1, 1) + timedelta(rng.randrange(540)),
    }


def decision(row):
    """The policy that the learner has to find."""
    if row["late payments"] > 2:
        return "decline"
    if row["income"] is None:
        return "refer"
    if row["income"] < 2000 and not row["guarantor"]:
        return "decline"
    if row["job"] in ("self employed", "student") and row["home"] != "own":
        return "refer"
    return "approve"


def main():
    rng = random.Random(0)
    rows = [{"id": number, **application(rng)} for number in range(1, 2001)]
    for row in rows:
        exception = rng.random() < 0.05
        row["decision"] = (
            rng.choice(["approve", "refer", "decline"]) if exception else decision(row)
        )
        row["guarantor"] = str(row["guarantor"]).lower()
    with Path(__file__).with_name("loans.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
