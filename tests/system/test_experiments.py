import csv

from tests.harness.system import oculo


def test_the_saccade_experiment_writes_its_figures_and_table(tmp_path):
    assert "Simulated" in oculo(tmp_path, "reproduce", "saccades", "--out", tmp_path, "--seeds", 2).stdout
    assert [path.name.split("-")[1] for path in sorted(tmp_path.glob("*.png"))] == [
        f"{number:02}" for number in (2, *range(7, 14))
    ]
    fields = next(csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines()))
    assert 60 < float(fields["simulated_median"]) < 140
