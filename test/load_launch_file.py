"""Loads a launch file and prints what it would start: python -S test/load_launch_file.py NODE NAME:=VALUE ...

No package index has launch or launch_ros, so their classes are stood in for by one that only records its arguments.
This shows what our side imports and builds. It says nothing of launch's own behaviour.
"""

import json
import runpy
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

MODULES = {
    "ament_index_python": ("", ".packages"),
    "launch": ("", ".actions", ".event_handlers", ".events", ".events.process", ".logging", ".utilities"),
    "launch_ros": ("", ".actions", ".parameter_descriptions"),
}


class Recorded:
    def __init__(self, *positional, **named):
        self.positional, self.named = positional, named


class Recorders(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (Recorded,), {})


def main(node, *words):
    sys.modules.update({top + rest: Recorders(top + rest) for top, rests in MODULES.items() for rest in rests})
    launch_file = runpy.run_path(str(Path(__file__).parents[1] / f"launch/{node}.launch.py"))
    declarations, opaque = launch_file["generate_launch_description"]().positional[0]
    configurations = dict(word.split(":=") for word in words if ":=" in word)
    local_names = {"current_launch_file_path": ""} if "--included" in words else {}
    context = SimpleNamespace(argv=words, launch_configurations=configurations, get_locals_as_dict=lambda: local_names)
    actions = opaque.named["function"](context, *opaque.named["args"])
    nodes = [action.named for action in actions if type(action).__name__ == "Node"]
    loaded = {
        "declared": [declaration.positional[0] for declaration in declarations.positional[0]],
        "executables": [one["executable"] for one in nodes],
        "files": nodes[0]["parameters"][:-1],
        "parameters": {name: value.positional[0] for name, value in nodes[0]["parameters"][-1].items()},
    }
    print(json.dumps(loaded))


if __name__ == "__main__":
    main(*sys.argv[1:])
