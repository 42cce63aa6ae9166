"""Tests the manual and the command's help. A block or a command without a rule here fails.

sh, console       run, page by page, in a scratch checkout; console's output is compared
c, cpp            a program is saved for a later block to build; a fragment is compiled
cmake, starlark   must be among those that test/install builds
text, or none     prose, which may hold no command
"""

import functools
import os
import re
import shlex
import unittest

from pages import Page, pages_of, split_session
from scratch import CHECKOUT, Scratch

PAGES = pages_of(CHECKOUT)

# How commands start.
RUN = r"(weft|cc|c\+\+|echo|export|\./\w+|/usr/bin/python3|scripts/(run|build|install ~\S*)) "
# These are slow, or need a peer or a package. What they name must exist.
NAMED = r"(bazel|(scripts|bench|\.ci)/\S+|llama-\w+|sudo|python3|\S+-venv/bin/\w+) "

FLAG = r"(?<![\w-])--?[a-z][\w-]*"


def words_of(command):
    """Without comments, and without the variables that are set in front."""
    return shlex.split(re.sub(r"^(\w+=\S* +)*", "", command), comments=True)


def read_all(*patterns):
    paths = [path for pattern in patterns for path in CHECKOUT.glob(pattern) if path.is_file()]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def without_figures(lines):
    return [re.sub(r"\d\.\d+(e[+-]\d+)?", "#", line).rstrip() for line in lines]


@functools.cache
def help_texts():
    """By subcommand, with the command's own under the empty name."""
    scratch = Scratch(online=False)
    top = scratch.run("weft --help")
    listing = top.partition("Subcommands:\n")[2].partition("\n\n")[0]
    names = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    return {"": top} | {name: scratch.run(f"weft {name} --help") for name in names}


class Manual(unittest.TestCase):
    def check_weft_command(self, words):
        """Words in capitals stand for anything."""
        name = words[0] if words and words[0].islower() and words[0][0] != "-" else ""
        self.assertIn(name, help_texts().keys())
        for flag in re.findall(FLAG, " ".join(words)):
            self.assertIn(flag, re.findall(FLAG, help_texts()[name]))

    def check_target(self, label):
        package, _, name = label.removeprefix("//").partition(":")
        folder = CHECKOUT / package.removesuffix("...")
        self.assertTrue(list(folder.glob("**/BUILD.bazel")), f"no package for {label}")
        if name:
            self.assertIn(f'"{name}"', (folder / "BUILD.bazel").read_text())

    def check_names(self, command):
        """Checks the scripts, targets, configurations and flags of a command that is not run."""
        first, *words = words_of(command)
        if first in ("weft", "scripts/run"):
            self.check_weft_command(words)
            return
        for word in [first, *words]:
            if word.startswith("//"):
                self.check_target(word)
            elif word.startswith("--config="):
                self.assertIn(f":{word.partition('=')[2]} ", read_all(".bazelrc"))
            elif re.match(r"(scripts|bench|\.ci)/", word):
                self.assertTrue(list(CHECKOUT.glob(word.rstrip("/"))), f"{word} does not exist")
        if words and (CHECKOUT / first).is_file():
            self.assertTrue(os.access(CHECKOUT / first, os.X_OK), f"{first} is not executable")
        script = next((word for word in [first, *words] if word.endswith(".py")), first)
        if (CHECKOUT / script).is_file():
            source = read_all(script)
            # Some scripts hand the flags that they do not know to Bazel.
            bazel_flags = r"--(config|test_\w+)" if "BAZEL_FLAGS" in source else "$"
            for flag in re.findall(FLAG, " ".join(words)):
                known = flag in re.findall(FLAG, source) or re.fullmatch(bazel_flags, flag)
                self.assertTrue(known, f"{script} has no {flag}")

    def run_session(self, block, scratch):
        commands, shown = split_session(block)
        script = []
        for command in commands:
            plain = " ".join([*words_of(command), ""])
            if re.match(RUN, plain):
                script.append(command)
            else:
                self.assertRegex(plain, f"^{NAMED}", "there is no rule for this command")
                self.check_names(command)
        output = scratch.run("\n".join(script))
        if shown is not None:
            self.assertEqual(without_figures(output.splitlines()), without_figures(shown))

    def use_source(self, block, page, scratch):
        if "int main(" in block.text:
            self.assertIsNotNone(block.file, "the text before a program must name its file")
            self.assertRegex(page.text, rf"(cc|c\+\+) .*{block.file}", "no block builds it")
            (scratch.folder / block.file).write_text(block.text)
            return
        file = "fragment.c" if block.language == "c" else "fragment.cc"
        (scratch.folder / file).write_text(
            f"#include <stdio.h>\n#include <weft_llm.h>\n{block.text}"
        )
        scratch.run(f"cc -Iinclude -c -Wall -Wno-unused-function -Werror {file}")

    def check_block(self, block, page, scratch):
        if block.language in ("sh", "console"):
            self.run_session(block, scratch)
        elif block.language in ("c", "cpp"):
            self.use_source(block, page, scratch)
        elif block.language in ("cmake", "starlark"):
            built = re.findall(r"snippet '(.*?)' ?(\d?)", read_all("test/install/*.sh"))
            self.assertEqual(page.path.name, "embedding.md")
            self.assertIn((block.heading, block.number), [(h, int(n or 1)) for h, n in built])
        else:
            self.assertIn(block.language, ("", "text"), "there is no rule for this language")
            self.assertNotRegex(
                block.text, r"(?m)^(\$ |#include|weft [a-z]|bazel \w|scripts/\S+( \S|$))"
            )

    def check_blocks(self, page, online=False):
        blocks = list(page.blocks())
        self.assertEqual(2 * len(blocks), page.text.count("```"), page.path)
        scratch = Scratch(online) if blocks else None
        for block in blocks:
            with self.subTest(page=page.path.name, heading=block.heading, block=block.number):
                self.check_block(block, page, scratch)


class Offline(Manual):
    def test_blocks(self):
        for page in PAGES:
            self.check_blocks(page)

    def test_inline_code_names_what_exists(self):
        headers = read_all("include/*", "bazel/*.bzl", "packaging/templates/*")
        for page in PAGES:
            for span in page.spans():
                with self.subTest(page=page.path.name, span=span):
                    if re.match(r"(weft|bazel) |(scripts|bench|\.ci)/|//\w", span):
                        self.check_names(span)
                    elif re.fullmatch(r"weft_[a-z0-9_]+", span):
                        self.assertTrue(span in headers, "no header has this name")

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in page.links():
                with self.subTest(page=page.path.name, path=path, anchor=anchor):
                    self.assertTrue(path.exists())
                    if anchor:
                        self.assertIn(anchor, Page(path).anchors())

    def test_each_help_has_an_example_that_runs(self):
        scratch = Scratch(online=False)
        scratch.run("/usr/bin/python3 test/cli/check_attention/make_dump.py dump")
        for name, text in help_texts().items():
            with self.subTest(name):
                examples = re.findall(rf"^  (weft {name}.*)", text, re.MULTILINE)
                self.assertTrue(examples)
                scratch.run("\n".join(examples))

    def test_the_manual_has_the_flags_of_the_help_and_no_others(self):
        manual = set(re.findall(FLAG, read_all("docs/command.md", "docs/check-attention.md")))
        for name, text in help_texts().items():
            for spellings in re.findall(r"^  (-\S+)", text, re.MULTILINE):
                self.assertTrue(manual & set(spellings.split(",")), f"weft {name} {spellings}")
        known = re.findall(FLAG, "\n".join(help_texts().values()))
        for span in Page(CHECKOUT / "docs/command.md").spans():
            if span.startswith("-"):
                self.assertIn(span.split()[0], known)


class Online(Manual):
    """Runs the pages that download, with the real models in place of tiny ones."""

    def test_blocks(self):
        try:
            Scratch(online=True).run("weft tokenize -m hf:openai-community/gpt2/tokenizer.json")
        except AssertionError as failure:
            self.skipTest(f"the hub cannot be reached: {failure}")
        for page in PAGES:
            if any("hf:" in block.text for block in page.blocks()):
                self.check_blocks(page, online=True)


if __name__ == "__main__":
    unittest.main()
