"""The folder in which a server's workers share one memory-mapped copy of each model."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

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
        cached = self._model_folder(fit)
        with self._locked():
            if not cached.exists():
                partial = self.folder / "model-partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                models.download(database, fit, partial)
                partial.rename(cached)
            try:
                return ServingModel(
                    fit.version, model_folder.load(cached, mapped=True)[0], fit.catalog_revision
                )
            except Exception:
                shutil.rmtree(cached)
                raise

    def keep_only(self, fits: Iterable[models.ModelVersion]) -> None:
        """Delete the other models' files. A worker that still has one mapped can go on serving it."""
        wanted = set(map(self._model_folder, fits))
        with self._locked():
            for cached in set(self.folder.glob("model-*")) - wanted:
                shutil.rmtree(cached)

    def _model_folder(self, fit: models.ModelVersion) -> Path:
        return self.folder / f"model-{hashlib.sha256(fit.version.encode()).hexdigest()[:16]}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl  # Not on Windows, where there is only ever one worker.

        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
