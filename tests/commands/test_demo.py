from pathlib import Path

import playwise


def test_the_demo_writes_pages_that_say_they_are_simulated_and_a_model_to_try(cli, tmp_path):
    result = cli("demo", "--out", tmp_path, "--format", "json").json()
    assert set(result["pages"]) == {"quests", "report", "team"}
    for page in result["pages"].values():
        assert "Simulated data" in Path(page).read_text(encoding="utf-8")
    picks = result["recommendations"]
    again = playwise.recommend(tmp_path / "model", picks[0]["player_id"], k=5)
    assert again["quest_id"].to_list() == [pick["quest_id"] for pick in picks]
