"""What can be asked of a report, and what the answers look like. Start at `field.py`.

Each type of field is one file here: `yes_no`, `choice`, `number`, `date`, `phrases` and `rows`. To add a type, add a
file with a subclass of one of those. `columns.py` says which cells hold a label, and `inference.py` guesses their type.
"""

from importlib import import_module
from pkgutil import iter_modules

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
