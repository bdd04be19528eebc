import csv

from tests.harness.system import oculo

# The 10th to 90th centiles of 30 seeds, between which the median of seven lies.
RANGES = {
    "Fields after 200 moves": (123, 139.4),
    "Fields after 400 moves": (157.9, 171.1),
    "Moves for each field, over the first 80": (0.88, 1.07),
    "Picture covered after 200 moves (%)": (72.17, 82.94),
    "Spontaneous (A) in moves 1 to 30 (%)": (63, 90.33),
    "Spontaneous (A) in moves 91 to 200 (%)": (0, 5.55),
    "Nearest field (B) in moves 31 to 90 (%)": (33.17, 51.83),
    "Nearest field (B) in moves 201 on (%)": (9.95, 16),
    "First direct (C) move": (10, 30.2),
    "Direct (C) in moves 201 on (%)": (83.5, 89.55),
    "Saccades in the first fixation": (13.9, 35.5),
    "Saccades in each of the last 20 fixations": (1.65, 1.96),
    "Undershoots among nearest-field misses (%)": (53.08, 67.51),
    "Undershoots among all mapped misses (%)": (49.02, 62.31),
}


def test_the_saccade_experiment_writes_its_figures_and_table(tmp_path):
    assert "Simulated" in oculo(tmp_path, "reproduce", "saccades", "--out", tmp_path, "--seeds", 7).stdout
    assert [path.name.split("-")[1] for path in sorted(tmp_path.glob("*.png"))] == [
        f"{number:02}" for number in (2, *range(7, 14))
    ]
    rows = csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines())
    medians = {row["measure"]: float(row["simulated_median"]) for row in rows}
    assert medians.keys() == RANGES.keys()
    assert {name: m for name, m in medians.items() if not RANGES[name][0] <= m <= RANGES[name][1]} == {}
