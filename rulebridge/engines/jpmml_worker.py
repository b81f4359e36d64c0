"""The program that keeps JPMML's Java machine up. It answers each line of JSON with another.

It runs in a process of its own, because jpmml-evaluator is under the AGPL and because a Java
machine cannot be stopped and started again.
"""

import json
import os
import sys
from importlib import import_module
from typing import Any


def score(jpmml: Any, backend: Any, code: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    try:
        builder = jpmml.LoadingModelEvaluatorBuilder(backend).setLocatable(True)
        evaluator = builder.loadString(code).build().verify()
        inputs = [field.getName() for field in evaluator.getInputFields()]
        targets = [field.getName() for field in evaluator.getTargetFields()]
        # A table without columns has no rows.
        table = {
            "columns": inputs or ["unused"],
            "data": [[row.get(name) for row in rows] for name in inputs] or [[None] * len(rows)],
        }
        # `Evaluator.evaluateAll` would go through pandas, which turns None and NaN into each other.
        results = jpmml.PythonEvaluatorUtil.evaluateAll(
            backend, evaluator.javaEvaluator, table, None, 1
        )
    except Exception as error:
        return {"failure": str(error)}
    return {
        "targets": targets,
        "fields": dict(zip(results["columns"], results["data"], strict=True)),
        "errors": results["errors"] or [None] * len(rows),
    }


def main() -> None:
    # What Java prints must not mix with the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    jpmml = import_module("jpmml_evaluator")
    backend = jpmml.make_backend("jpype")
    for line in sys.stdin:
        print(json.dumps(score(jpmml, backend, **json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
