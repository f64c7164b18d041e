from contextlib import closing

import pytest
from helpers import execute, need_program

from monai_align.metrics.meteor import MeteorProcess


def test_meteor_scores_under_a_decimal_comma(tmp_path, monkeypatch):
    java = need_program("java")
    execute([need_program("localedef"), "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"])
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    assert execute(["locale", "decimal_point"]).stdout == ",\n"
    assert "user.country = DE" in execute([java, "-XshowSettings:properties", "-version"]).stderr
    with closing(MeteorProcess()) as meteor:
        statistics = meteor.statistics(["the lungs are clear", "the heart is large"], ["the lungs are clear"] * 2)
        assert meteor.scores(statistics) == pytest.approx([1, 0.05], abs=0.001)
