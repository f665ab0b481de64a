import subprocess
import sys


def test_importing_the_library_loads_no_slow_or_optional_package():
    code = "import sys, evojax_elm; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "evojax_elm.tuning" in loaded
    assert not loaded & {"optax", "flax", "matplotlib", "onnx", "sympy", "openai", "torch"}
