"""Parameters that many tests run with."""

import pytest

both_samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])
both_formats = pytest.mark.parametrize("how", ["dump", "map"])
