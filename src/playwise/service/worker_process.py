"""The entry point of workers 1 and up, which `Supervisor` starts."""

import shutil
import socket
from pathlib import Path

from playwise.config.settings import Settings
from playwise.service import subprocesses
from playwise.service.log_format import json_logs
from playwise.service.replica import Replica
from playwise.service.server import serving
from playwise.service.shared_cache import SharedCache
from playwise.store.database import Database


def main() -> None:
    job = subprocesses.read_job()
    shared_cache = SharedCache(Path(job["shared_cache"]), job["worker"])
    subprocesses.exit_with_parent(lambda: shutil.rmtree(shared_cache.folder, ignore_errors=True))
    with json_logs(), Database.open(job["url"], create=False) as database:
        settings = Settings.model_validate(job["settings"])
        replica = Replica(database, settings, name=job["name"], seed=job["seed"], shared_cache=shared_cache)
        with serving(replica) as server, replica.running():
            server.run([socket.socket(fileno=job["socket"])])


if __name__ == "__main__":
    main()
