import json
from pathlib import Path

import numpy as np
import pytest

import playwise
from playwise import PlaywiseError
from playwise.quests.model_folder import VERSION
from tests.quests.games import log_of, offered

OLD, NEW = log_of(me="a", other="a old"), log_of(me="a", other="a new")


@pytest.fixture
def folder(tmp_path):
    playwise.fit(OLD, model="tensor", out=tmp_path / "m")
    return tmp_path / "m"


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_folder_can_be_moved_and_holds_no_pickle(folder):
    moved = folder.rename(folder.with_name("else[where]"))
    assert offered(moved, "me") == ["old"]
    assert {path.suffix for path in moved.rglob("*.*")} == {".json", ".npy", ".parquet"}


def test_a_refit_replaces_the_model_and_spares_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    playwise.fit(NEW, model="tensor", out=folder)
    assert offered(folder, "me") == ["new"]
    assert len(list(folder.glob("data-*"))) == 1
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("owner", "step"), [(np, "save"), (Path, "replace")])
def test_an_interrupted_fit_leaves_the_previous_model_whole(folder, monkeypatch, owner, step):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            playwise.fit(NEW, model="tensor", out=folder)
    assert offered(folder, "me") == ["old"]


def test_a_newer_format_asks_for_an_upgrade(folder):
    edit_manifest(folder, lambda manifest: manifest.update(version=99))
    with pytest.raises(PlaywiseError, match=r"(?s)version 99.*Upgrade"):
        playwise.Model.load(folder)


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + b"?" * 9)]
)
def test_any_lost_or_changed_file_is_noticed(folder, harm):
    for path in list(folder.rglob("*.*")):
        whole = path.read_bytes()
        harm(path)
        with pytest.raises(PlaywiseError, match=path.name):
            playwise.Model.load(folder)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    "key", ["format", "version", "data", "crc32", "model", "settings", "traits", "origin"]
)
@pytest.mark.parametrize("value", [None, "../x"])
def test_a_mangled_manifest_is_called_damaged(folder, key, value):
    edit_manifest(folder, lambda manifest: manifest.update({key: value}))
    with pytest.raises(PlaywiseError, match="damaged"):
        playwise.Model.load(folder)


def test_another_programs_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(PlaywiseError, match="not a model's"):
        playwise.fit(OLD, out=tmp_path)
    assert (tmp_path / "manifest.json").read_text() == "{}"


def test_a_later_history_is_read_with_the_fits_columns(tmp_path):
    names = {"player_id": "who", "quest_id": "what"}
    playwise.fit(OLD.rename(names), columns=names, model="neighbours", out=tmp_path)
    assert offered(tmp_path, "guest", history=log_of(guest="a").rename(names)) == ["old"]


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_models_of_every_format_version_give_the_picks_they_gave_when_saved(version):
    folder = Path(__file__).with_name("saved_models") / f"v{version}"
    for model, expected in json.loads((folder / "picks.json").read_text()).items():
        picks = playwise.recommend(folder / model, [row[0] for row in expected], k=2)
        assert picks["player_id", "quest_id"].rows() == [tuple(row[:2]) for row in expected]
        figures = np.array([row[2:] for row in expected])
        assert picks["score", "p_complete"].to_numpy() == pytest.approx(figures, rel=1e-3, abs=1e-5)
