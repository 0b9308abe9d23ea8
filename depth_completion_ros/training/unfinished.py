"""The folder in which `finetune` works, and from which it goes on after an interruption."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from depth_completion_ros import __version__
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output, refuse_existing
from depth_completion_ros.base.validation import Strict
from depth_completion_ros.evaluation.hiding import DEFAULT_HOLES
from depth_completion_ros.runtime.catalogue import SHIPPED
from depth_completion_ros.training.checkpoint import CHECKPOINT_NAME, differences, other_run, stored_recipe
from depth_completion_ros.training.config import Recipe
from depth_completion_ros.training.recorded_frames import RecordedFrames

RECORD_NAME = "frames.json"

log = logging.getLogger(__name__)


class FramesRecord(Strict):
    """The defaults are for the records of 0.3.0 and before."""

    format_version: Literal[1] = 1
    frames_sha256: str
    package_version: str = ""
    default_holes: str = "patches"


def may_be(start: Path, model: str) -> bool:
    """A shipped model moves with each install, and a user's file may have moved too."""
    if model in SHIPPED or not start.exists():
        return start.stem == Path(model).stem
    return start.resolve() == Path(model).expanduser().resolve()


class UnfinishedRun:
    """`recipe` and `default_holes` are those that it began with. A run that has not begun has no recipe."""

    def __init__(self, output: Path) -> None:
        self._output, self.folder = output, output.with_name(f"{output.name}.unfinished")
        self._record = self._read_record() if self.folder.exists() else None
        self.recipe = stored_recipe(self.folder)
        self.default_holes: str = self._record.default_holes if self._record else DEFAULT_HOLES

    def _read_record(self) -> FramesRecord:
        try:
            return FramesRecord.model_validate_json((self.folder / RECORD_NAME).read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise BadInputError(
                f"{self.folder} has no {RECORD_NAME} that this release reads. Name another folder with -o."
            ) from error

    def _begin_or_check(self, frames: RecordedFrames) -> None:
        digest = hashlib.sha256()
        for path in frames.training + frames.held_out:
            digest.update(path.read_bytes())
        now = FramesRecord(frames_sha256=digest.hexdigest(), package_version=__version__, default_holes=DEFAULT_HOLES)
        if self._record is None:
            with atomic_output(self.folder) as draft:
                draft.mkdir()
                (draft / RECORD_NAME).write_text(now.model_dump_json())
        elif self._record.frames_sha256 != now.frames_sha256:
            if self._record.package_version == __version__:
                raise BadInputError(
                    f"{self.folder} holds a run on other frames. Give the input and the options that began it, or "
                    "name another folder with -o."
                )
            log.warning(
                "Another release began %s, and its frames came out otherwise. It goes on with these. If they are not "
                "of the same input, name another folder with -o.",
                self.folder,
            )

    def resumed_recipe(self, models: Iterable[str], asked: dict[str, Any]) -> Recipe | None:
        """`models` are those that the command names, one of which it must have begun from."""
        if self.recipe is None:
            return None
        recipe = self.recipe.model_copy(update=asked)
        is_other_model = not any(may_be(Path(recipe.start), model) for model in models)
        if changed := differences(recipe, self.recipe) + ["model"] * is_other_model:
            raise other_run(self.folder, changed)
        return recipe

    @contextmanager
    def working_on(self, frames: RecordedFrames) -> Iterator[None]:
        """The folder becomes the output on success. On failure it stays if it has a checkpoint."""
        self._begin_or_check(frames)
        try:
            yield
        except BaseException:
            if (self.folder / CHECKPOINT_NAME).exists():
                log.warning("The training so far is in %s. The command that began it resumes it.", self.folder)
            else:
                shutil.rmtree(self.folder)
            raise
        refuse_existing(self._output)
        self.folder.rename(self._output)
