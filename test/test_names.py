import ast
from collections import Counter
from pathlib import Path

import dragon_baseline


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_bytes()) for path in Path(dragon_baseline.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert "Settings" in names
    assert [name for name, count in names.items() if count > 1] == []
