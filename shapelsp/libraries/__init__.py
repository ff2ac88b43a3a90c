"""What Python and the array libraries do. Importing this package registers every module in it with `infer/`."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
