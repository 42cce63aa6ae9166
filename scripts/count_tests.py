"""Counts the test cases of one `bazel test`, given its --build_event_json_file.

The events name this run's test.xml files; bazel-testlogs also keeps those of earlier runs.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    """Classifies a JUnit test case."""
    if any(child.tag in ("failure", "error") for child in case):
        return "failed"
    skipped = case.find("skipped") is not None or case.get("status") == "notrun"
    return "skipped" if skipped else "passed"


def count_cases(result: dict[str, Any]) -> Counter[str]:
    """Counts the cases of one run of a test program."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    # A program can still fail after its last case, as with a leak.
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> None:
    """Prints the totals. A target that did not build counts as one failure."""
    counts: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        if "testResult" in event:
            counts += count_cases(event["testResult"])
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            counts["failed"] += 1
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
