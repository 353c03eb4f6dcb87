"""The folder that a server's workers share: one copy of each model, and each worker's counters."""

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
        """The first worker to ask fetches the model. All map the same files, and so hold it once."""
        place = self._model_folder(fit)
        with self._locked():
            if not place.exists():
                arriving = self.folder / "model-arriving"
                shutil.rmtree(arriving, ignore_errors=True)
                arriving.mkdir()
                models.download(database, fit, arriving)
                arriving.rename(place)
            try:
                return ServingModel(
                    fit.version, model_folder.load(place, mapped=True)[0], fit.catalog_revision
                )
            except Exception:
                shutil.rmtree(place)
                raise

    def keep_only(self, fits: Iterable[models.ModelVersion]) -> None:
        """A worker that still serves a deleted model keeps its memory until it swaps."""
        wanted = set(map(self._model_folder, fits))
        with self._locked():
            for place in set(self.folder.glob("model-*")) - wanted:
                shutil.rmtree(place)

    def write_metrics(self, text: bytes) -> None:
        aside = self.folder / f"posting-{self.worker}"
        aside.write_bytes(text)
        aside.replace(self.folder / f"counters-{self.worker}")

    def read_metrics(self) -> dict[str, str]:
        """What each worker last posted, by its number."""
        return {
            file.name.partition("-")[2]: file.read_text() for file in sorted(self.folder.glob("counters-*"))
        }

    def _model_folder(self, fit: models.ModelVersion) -> Path:
        return self.folder / f"model-{hashlib.sha256(fit.version.encode()).hexdigest()[:16]}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl

        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
