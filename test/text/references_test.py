"""Compares token ids with tokenizers and sentencepiece, and chat prompts with transformers."""

import argparse
import itertools
import json
import os
import pathlib
import random
import subprocess
import sys
import tempfile
import unicodedata
import unittest

try:
    import huggingface_hub
    import jinja2
    import sentencepiece
    import tokenizers
    import transformers
except ImportError as error:
    MISSING = f"{error.name} is not installed"
else:
    MISSING = ""

DRIVER = sys.argv.pop(1)
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The begin and end tokens of the families whose templates the folder may hold, by a part of the
# file's name.
FAMILIES = {
    "Llama-2": ("<s>", "</s>"),
    "meta-llama": ("<|begin_of_text|>", "<|eot_id|>"),
    "istral": ("<s>", "</s>"),
    "Qwen2": (None, "<|im_end|>"),
    "Qwen3-0": (None, "<|im_end|>"),
    "SmolLM2": (None, "<|im_end|>"),
    "gemma-2": ("<bos>", "<eos>"),
    "gemma-3": ("<bos>", "<eos>"),
    "gpt-oss": (None, "<|return|>"),
    "rwkv": ("<s>", "</s>"),
}
CONTROLS = [
    *("<s>", "</s>", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[INST]", "[/INST]"),
    *("<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
    *("<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"),
    *("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"),
]
TURNS = [
    ("user", "\u3000 Hello,\n\nworld \n"),
    ("assistant", " \nHi! 🦙\xa0"),
    ("user", "100%d {{ sure }}?"),
    ("assistant", "Yes."),
    ("user", "\tWhy? "),
]


def mixed_text():
    """A megabyte of code, words in many scripts, emoji, and characters that rules single out."""
    choose = random.Random(1)
    # The tokenizers library does not reorder the newer combining marks.
    letters = [
        letter
        for letter in map(chr, range(0x20000))
        if unicodedata.category(letter) not in ("Cn", "Cs", "Co")
        and (unicodedata.ucd_3_2_0.combining(letter) or not unicodedata.combining(letter))
    ]
    odd = [*" \t\r\n\v\f\x1c\x85\xa0\u180e\u2028\u3000\u200d\ufe0f\0▁'sSſtKd12٣½Ⅷe\u0301\u0323/"]
    odd += ["  ", "'ll", "\u1100\u1161\u11a8", "<|endoftext|>", "<|im_end|>", "👩‍👩‍👧", "🇩🇪"]
    parts = [pathlib.Path(module.__file__).read_text() for module in (argparse, subprocess)]
    for _ in range(30000):
        start = choose.randrange(len(letters) if choose.random() < 0.3 else 12000)
        parts.append(" " + "".join(choose.choices(letters[start : start + 40], k=5)))
    parts += (choose.choice(odd if choose.random() < 0.7 else letters) for _ in range(120000))
    return "".join(parts)


def weft(tokenizer, jobs):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump({"jobs": jobs}, file)
        file.flush()
        output = subprocess.check_output([DRIVER, tokenizer, file.name], text=True)
    return [[int(token) for token in line.split()] for line in output.splitlines()]


def conversations():
    for system in [], [("system", " Be brief.\n")], [("system", "")]:
        for count in 1, 3, 5:
            yield [{"role": role, "content": text} for role, text in system + TURNS[:count]]


@unittest.skipIf(MISSING, MISSING)
class References(unittest.TestCase):
    def download(self, name):
        try:
            folder = huggingface_hub.snapshot_download(name, allow_patterns=["tokenizer*.json"])
        except OSError as error:
            self.skipTest(f"{name} does not download: {error}")
        return pathlib.Path(folder)

    def folder(self, variable):
        if not os.environ.get(variable):
            self.skipTest(f"{variable} is not set")
        return pathlib.Path(os.environ[variable])

    def assert_same(self, ids, expected):
        pairs = itertools.zip_longest(ids, expected)
        first = next((i for i, (ours, theirs) in enumerate(pairs) if ours != theirs), 0)
        self.assertEqual(ids[first : first + 8], expected[first : first + 8], f"at {first}")

    def compare_ids(self, path):
        text = mixed_text()
        self.assertGreater(len(text.encode()), 1_000_000)
        reference = tokenizers.Tokenizer.from_file(str(path))
        for parse_control in False, True:
            reference.encode_special_tokens = not parse_control
            [ids] = weft(path, [{"text": text, "parse_control": parse_control}])
            self.assert_same(ids, reference.encode(text, add_special_tokens=False).ids)

    def test_gpt2_ids(self):
        self.compare_ids(self.download("openai-community/gpt2") / "tokenizer.json")

    def test_smollm2_ids(self):
        self.compare_ids(self.download(SMOLLM2) / "tokenizer.json")

    def test_ids_of_the_test_data(self):
        for path in (self.folder("WEFT_TEST_DATA") / "tokenizers").glob("*.json"):
            with self.subTest(path.name):
                self.compare_ids(path)

    def test_sentencepiece_ids(self):
        text = mixed_text()
        with tempfile.TemporaryDirectory() as folder:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(text[:250000].splitlines()),
                model_prefix=f"{folder}/tokenizer",
                model_type="bpe",
                vocab_size=4000,
                character_coverage=0.98,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                minloglevel=2,
            )
            reference = sentencepiece.SentencePieceProcessor(f"{folder}/tokenizer.model")
            self.assert_same(weft(folder, [{"text": text}])[0], reference.encode(text))

    def compare_prompts(self, reference, folder):
        compared = 0
        for messages in conversations():
            try:
                expected = reference.apply_chat_template(
                    messages, add_generation_prompt=True, return_dict=False
                )
            except jinja2.TemplateError:
                self.assertEqual(messages[0]["role"], "system")  # Some templates take none.
                continue
            [ids] = weft(folder, [{"messages": messages}])
            self.assertEqual(reference.decode(ids), reference.decode(expected))
            self.assertEqual(ids, expected)
            compared += 1
        self.assertGreater(compared, 0)

    def test_smollm2_prompts(self):
        folder = self.download(SMOLLM2)
        self.compare_prompts(transformers.AutoTokenizer.from_pretrained(folder), folder)

    def test_each_familys_prompts(self):
        """Each template is put on SmolLM2's vocabulary, with all families' control tokens."""
        templates = sorted(self.folder("WEFT_TEST_TEMPLATES").glob("*.jinja"))
        vocabulary = tokenizers.Tokenizer.from_file(str(self.download(SMOLLM2) / "tokenizer.json"))
        vocabulary.add_special_tokens(CONTROLS)
        reference = transformers.PreTrainedTokenizerFast(tokenizer_object=vocabulary)
        for path in templates:
            family = next((part for part in FAMILIES if part in path.name), None)
            if family is None:
                continue
            with self.subTest(path.name), tempfile.TemporaryDirectory() as folder:
                print(path.name)
                reference.bos_token, reference.eos_token = FAMILIES[family]
                # fla's name for RWKV's token 0.
                source = path.read_text().replace("<|rwkv_tokenizer_end_of_text|>", "<s>")
                reference.chat_template = source
                reference.save_pretrained(folder)
                self.compare_prompts(reference, folder)


if __name__ == "__main__":
    unittest.main(verbosity=2)
