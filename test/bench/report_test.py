"""The comparison judges and shows figures as it says."""

import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

sys.dont_write_bytecode = True
sys.path.insert(0, "bench")

from peers import chart, programs, table
from peers.results import Comparison, Result, Target


def speed(target):
    """Weft's median is 1.5 times the faster peer's, and 60% of what memory allows."""
    return Result(
        "a <case>",
        "Models",
        "tokens/s",
        target=target,
        demands={"memory": 1e9, "int8": 2e9},
        samples={"Weft": [33, 30, 27], "slow": [10, 100, 9], "fast": [20]},
        ceilings={"memory": [40e9, 50e9, 60e9], "int8": [600e9]},
    )


def seconds():
    return Result("start", "Resources", "s", True, samples={"Weft": [2], "a": [1], "b": [4]})


class ReportTest(unittest.TestCase):
    def test_targets(self):
        for target, verdict in (
            (Target(ratio=1.5), True),
            (Target(ratio=1.6), False),
            (Target(ratio=1.6, share=0.59), True),
            (Target(ratio=1.6, share=0.61), False),
            (Target(ratio=3, against="slow"), True),
            (Target(ratio=1, against="absent", share=0.61), None),
            (Target(share=0.11, resource="int8"), False),
            (Target(figure=31), False),
        ):
            self.assertIs(speed(target).verdict(), verdict, target)

    def test_less_time_is_better(self):
        self.assertEqual((seconds().best_peer(), seconds().ratio()), ("a", 0.5))

    def test_row(self):
        self.assertEqual(
            table.row(speed(Target(2)), ["Weft", "fast", "absent"]),
            "| a <case> | tokens/s | 30.0 ± 10% (60%) | 20.0 (40%) |  | memory | 1.50 "
            "| 2×: **missed** |",
        )

    def test_saved_results_draw_wins_and_losses(self):
        results = {result.name: result for result in (speed(Target(2)), seconds())}
        comparison = Comparison({"CPU": "A & B", "threads": "2"}, results)
        with tempfile.TemporaryDirectory() as folder:
            comparison.save(Path(folder, "results.json"))
            self.assertEqual(Comparison.load(Path(folder, "results.json")), comparison)
        svg = ElementTree.fromstring(chart.Chart(comparison, []).svg())
        _, win, loss = svg.iterfind("{*}rect")
        self.assertEqual((win.get("fill"), loss.get("fill")), (chart.WIN, chart.LOSS))
        self.assertAlmostEqual(float(win.get("width")) / float(loss.get("width")), 0.585, 3)

    def test_a_failing_program_is_explained(self):
        with self.assertRaisesRegex(programs.ProgramError, "sh ended with 3: error: no model"):
            programs.run("sh", "-c", "echo 'error: no model\nleaving' >&2; exit 3")


if __name__ == "__main__":
    unittest.main()
