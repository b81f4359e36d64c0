"""A generated log of pump inspections. No row is a real one, and it is no guide to real pumps."""

import random

import pandas as pd

#: How often each fault is found.
FAULTS = {"none": 40, "worn bearing": 18, "cavitation": 16, "failed seal": 14, "blockage": 12}


def inspection(rng):
    """Draw a fault, then the readings that it causes. Healthy and faulty readings overlap.

    Pumps differ in size and stand in cold and hot places, so a raw reading says little.
    """
    (fault,) = rng.choices(list(FAULTS), list(FAULTS.values()))
    share = {"blockage": 0.58, "cavitation": 0.8}.get(fault, 0.96)
    rated, ambient = rng.choice([12, 20, 35, 50, 80, 120, 200]), rng.randint(-5, 45)
    return {
        "duty": rng.choice(["critical", "normal", "standby"]),
        "dripping": rng.random() < (0.97 if fault == "failed seal" else 0.005),
        "bearing": round(ambient + rng.gauss(52 if fault == "worn bearing" else 30, 4)),
        "ambient": ambient,
        "suction": round(rng.gauss(0.5 if fault == "cavitation" else 1.4, 0.18), 1),
        "flow": round(rated * rng.gauss(share, 0.06), 1) if rng.random() > 0.03 else None,
        "rated_flow": rated,
        "fault": fault,
    }


def inspections(count, seed):
    rng = random.Random(seed)
    return pd.DataFrame([inspection(rng) for _ in range(count)])
