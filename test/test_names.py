"""A reader who searches for a name finds one meaning."""

import ast
from collections import defaultdict
from pathlib import Path

import depth_completion_ros

# Every module has its own `log`, and every dataset's reader its LAYOUT.
IN_MANY_MODULES = {"log", "LAYOUT", "_"}


def defined_in(path):
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.ClassDef):
            yield statement.name
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            yield from (node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))


def test_no_two_modules_define_a_class_or_a_constant_of_one_name():
    homes = defaultdict(list)
    for path in Path(depth_completion_ros.__file__).parent.rglob("*.py"):
        for name in set(defined_in(path)) - IN_MANY_MODULES:
            homes[name].append(path.name)
    assert len(homes) > 100 and {name: files for name, files in homes.items() if len(files) > 1} == {}
