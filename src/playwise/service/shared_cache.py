"""The folder in which a server's workers share one memory-mapped copy of each model."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwise.core.errors import PlaywiseError
from playwise.core.files import writing_temporary_files
from playwise.engine.fitting import ServingModel
from playwise.quests import model_folder
from playwise.store import models
from playwise.store.database import Database


@dataclass(frozen=True, slots=True)
class SharedCache:
    folder: Path
    worker: int

    def load(self, database: Database, fit: models.ModelVersion) -> ServingModel:
        """The first worker to ask downloads the model. All map the same files, so it is in memory once."""
        cached = self._model_folder(fit.version)
        with self._locked():
            with suppress(PlaywiseError):  # It is not here yet, or this copy was spoiled.
                return self._mapped(cached, fit)
            shutil.rmtree(cached, ignore_errors=True)
            try:
                cached.mkdir()
                models.download(database, fit, cached)
                return self._mapped(cached, fit)
            except BaseException:
                shutil.rmtree(cached, ignore_errors=True)
                raise

    def keep_only(self, versions: Iterable[str]) -> None:
        """Delete the other models' files. A worker that still has one mapped can go on serving it."""
        wanted = set(map(self._model_folder, versions))
        with self._locked():
            for cached in set(self.folder.glob("model-*")) - wanted:
                shutil.rmtree(cached)

    def _mapped(self, cached: Path, fit: models.ModelVersion) -> ServingModel:
        return ServingModel(fit.version, model_folder.load(cached, mapped=True)[0], fit.catalog_revision)

    def _model_folder(self, version: str) -> Path:
        return self.folder / f"model-{hashlib.sha256(version.encode()).hexdigest()[:16]}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl  # Not on Windows, where there is only ever one worker.

        with writing_temporary_files(), (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
