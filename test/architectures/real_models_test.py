"""Compares the weft command with transformers on downloaded models."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

try:
    import huggingface_hub
    import numpy
    import torch
    import transformers
except ImportError as error:
    MISSING = f"{error.name} is not installed"
else:
    MISSING = ""

WEFT = sys.argv.pop(1)
PROMPT = "The history of weaving begins in the Stone Age, when people"
GREEDY_TOKENS = 50
Q8_DIVERGENCE = 0.02


def weft(*arguments):
    return subprocess.run([WEFT, *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout


def divergence(logits, expected):
    """The mean Kullback-Leibler divergence over the rows."""
    p, q = (torch.tensor(rows).log_softmax(1) for rows in (expected, logits))
    return (p.exp() * (p - q)).sum(1).mean().item()


def round_to_int8(rows):
    blocks = rows.reshape(-1, 32)
    scales = blocks.abs().amax(1, keepdim=True) / 127
    return ((blocks / scales).round() * scales).reshape(rows.shape)


@unittest.skipIf(MISSING, MISSING)
class RealModels(unittest.TestCase):
    def compare(self, name):
        try:
            folder = huggingface_hub.snapshot_download(
                name, allow_patterns=["config.json", "model.safetensors", "tokenizer*.json"]
            )
        except OSError as error:
            self.skipTest(f"{name} does not download: {error}")
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        prompt = tokenizer(PROMPT, return_tensors="pt")
        length = prompt.input_ids.shape[1]
        with torch.no_grad():
            text = reference.generate(**prompt, do_sample=False, max_new_tokens=GREEDY_TOKENS)
            expected = reference(text).logits[0].numpy()
        tokens = text[0].tolist()
        self.assertEqual(len(tokens), length + GREEDY_TOKENS)

        model = ["-m", f"hf:{name}"]
        ids = weft("tokenize", *model, "-p", PROMPT).split()
        self.assertEqual([int(token) for token in ids], tokens[:length])

        logits = self.logits(tokens, *model, "--precise")
        error = numpy.abs(logits - expected).max() / numpy.abs(expected).max()
        print(f"{name}: the worst error is {error:.1e} of the largest logit")
        self.assertLess(error, 1e-3)
        self.assertEqual(logits[length - 1 : -1].argmax(axis=1).tolist(), tokens[length:])

        greedy = ["run", *model, "-p", PROMPT, "-n", GREEDY_TOKENS, "--temperature", 0]
        self.assertEqual(weft(*greedy, "--precise").decode(), tokenizer.decode(tokens[length:]))

        # GPT-2's last norm has outputs a thousand times the median, so rounding them to int8 costs
        # more than all of q8_0's weights do. PyTorch says how much.
        with torch.no_grad():
            hidden = reference.base_model(text).last_hidden_state[0]
            head_cost = divergence(reference.lm_head(round_to_int8(hidden)).numpy(), expected)
        for flags, bound in (["--precise"], Q8_DIVERGENCE), ([], Q8_DIVERGENCE + head_cost):
            cost = divergence(self.logits(tokens, *model, "--quantize", "q8_0", *flags), expected)
            print(f"{name}: q8_0 {flags} diverges by {cost:.4f}, against a bound of {bound:.4f}")
            self.assertLess(cost, bound)
        print(weft(*greedy, "--quantize", "q8_0").decode())

    def logits(self, tokens, *flags):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder) / "logits.npy"
            weft("logits", *flags, "--tokens", ",".join(map(str, tokens)), "-o", path)
            return numpy.load(path)

    def test_gpt2(self):
        self.compare("openai-community/gpt2")

    def test_smollm2(self):
        self.compare("HuggingFaceTB/SmolLM2-135M-Instruct")


if __name__ == "__main__":
    unittest.main(verbosity=2)
