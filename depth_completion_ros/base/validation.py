"""Checked settings objects, and the YAML files that users write for them."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError

from depth_completion_ros.base.errors import BadInputError


class Strict(BaseModel):
    """A misspelt name is an error, never a silently ignored setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def explain(error: ValidationError) -> str:
    def one(problem: Any) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            return f"there is no setting {name}"
        if problem["type"] in ("missing", "value_error"):
            return f"{name}: {problem['msg'].removeprefix('Value error, ')}".lstrip(": ")
        return f"{name} is {problem['input']!r}: {problem['msg']}"

    return "; ".join(map(one, error.errors()))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        # `ros2 topic echo` ends what it prints with an empty document.
        documents = [one for one in YAML(typ="safe", pure=True).load_all(path.read_bytes()) if one is not None]
    except YAMLError as error:
        where = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise BadInputError(
            f"{path} is not valid YAML{where}. Look for a tab, a missing space or a name that is given twice."
        ) from error
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadInputError(f"{path} must hold `name: value` lines, in one document.")
    return documents[0]
