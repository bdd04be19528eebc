"""How often does the analysis find something in simulated studies that hold nothing?

    python -m benchmarks.false_positives [STUDIES]

Each study is analysed whole, with controls, on a small network. Participants differ in how long and where
they look, but no trial differs from another, no group from the other, and no fixation follows from the last.
"""

import sys

from tests.harness.simulated_studies import null_p_values

if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 300
    print(f"Share of tests with p < .05 in {studies} simulated null studies")
    for family, p in null_p_values(studies).groupby("family", sort=False).p:
        print(f"{family:32} {(p < 0.05).mean():6.1%} of {len(p):,}")
