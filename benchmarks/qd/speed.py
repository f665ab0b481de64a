"""Time a generation, with the QD score after equal evaluations."""

from benchmarks.qd.workloads import Workload
from benchmarks.speed import EVERY_INTERFACE, RUN, row

_PYRIBS = {"pyribs": "pyribs:Search"}

ROWS = {
    "qd-sphere": row(Workload(False, 540, 500), EVERY_INTERFACE, _PYRIBS),
    "qd-arm": row(Workload(True, 1024, 100), EVERY_INTERFACE, _PYRIBS | {"QDax": "qdax:Search"}),
    "qd-cma-mae": row(Workload(False, 540, 200, cma_mae=True), EVERY_INTERFACE, _PYRIBS),
    "qd-cvt": row(Workload(False, 540, 500, cells=10_000), RUN, _PYRIBS),
    "qd-million-cells": row(Workload(False, 540, 1000, cells=(1000, 1000)), RUN, _PYRIBS),
}
