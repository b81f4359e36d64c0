import importlib
import sys

import pytest

from rulebridge.learning.training.compiled import kernel

DAMAGES = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: (
        data[: len(data) // 4] + b"\xff" * 200 + data[len(data) // 4 + 200 :]
    ),
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_compiled_again_and_mended(damage, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "doubling", raising=False)
    function = importlib.import_module("doubling").double

    def compilations():
        compiled = kernel(function)
        assert compiled(21) == 42
        return sum(compiled.stats.cache_misses.values())

    assert [compilations(), compilations()] == [1, 0]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGES[damage](path.read_bytes()))

    assert [compilations(), compilations()] == [1, 0]
