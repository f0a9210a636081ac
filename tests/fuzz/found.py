"""For each fuzz target, the smallest form of the inputs that once broke it."""

from workloads import launch, wide

FOUND = {
    # A GPU's id that becomes 2^63 as a double.
    "wide_workload": [wide([launch(1, "copy", 1000, {"SQ_WAVES": 10}, gpu=2**63 - 1)])],
}
