from support.checking import project  # noqa: F401

import shapelsp.analysis.runner  # noqa: F401
from shapelsp.rules import load_rule

for name in ("device-mismatch", "dtype-mismatch", "non-contiguous-view", "scrambled-reshape"):
    load_rule(name)  # which sets it to watch
