import csv

from tests.harness.system import oculo

# The 10th to 90th centiles of 30 seeds, between which the median of seven lies.
RANGES = {
    "Fields after 200 moves": (92.9, 107),
    "Fields after 400 moves": (134, 146),
    "Moves for each field, over the first 80": (1.29, 1.74),
    "Picture covered after 200 moves (%)": (71.91, 79.33),
    "Spontaneous (A) in moves 1 to 30 (%)": (86.33, 100),
    "Spontaneous (A) in moves 91 to 200 (%)": (47, 59.36),
    "Nearest field (B) in moves 31 to 90 (%)": (0, 5),
    "Nearest field (B) in moves 201 on (%)": (3, 7.55),
    "First direct (C) move": (10, 38.3),
    "Direct (C) in moves 201 on (%)": (54.4, 64),
    "Saccades in the first fixation": (12.9, 50.2),
    "Saccades in each of the last 20 fixations": (2.28, 3.76),
    "Undershoots among nearest-field misses (%)": (49.55, 85.25),
    "Undershoots among all mapped misses (%)": (46.51, 58.62),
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
