"""Compares the weft command with transformers and the rwkv package, on random checkpoints.

With WEFT_LLAMA_CPP naming llama.cpp's source, the GGUF files of its converter are tested too.
"""

import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import unittest
from unittest import mock

try:
    import checkpoints
    import numpy
    import torch
    import transformers
    from checkpoints import SIZES, TOKENS, edit_config, edit_tensors, logits_of, random_model
except ImportError as error:
    MISSING = f"{error.name} is not installed"
else:
    MISSING = ""
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()

WEFT = sys.argv.pop(1)
LLAMA_CPP = os.environ.get("WEFT_LLAMA_CPP")
TOLERANCE = 1e-4

ORIGINAL = {"factor": 4.0, "original_max_position_embeddings": 64}
LINEAR = {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}
YARN = ORIGINAL | {"rope_type": "yarn", "rope_theta": 500.0}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}


def weft(*arguments):
    subprocess.run([WEFT, *map(str, arguments)], check=True)


def convert(folder, output):
    """Runs llama.cpp's converter, leaving out the vocabulary."""
    if LLAMA_CPP not in sys.path:
        sys.path[:0] = [LLAMA_CPP, f"{LLAMA_CPP}/gguf-py"]
    import conversion
    import gguf

    config = json.loads((folder / "config.json").read_text())
    # For Gemma, the converter counts these tokens.
    tokenizer = {"model": {"vocab": list(range(checkpoints.VOCABULARY))}, "added_tokens": []}
    counted = folder / "tokenizer.json"
    counted.write_text(json.dumps(tokenizer))
    converter = conversion.get_model_class(config["architectures"][0])
    with mock.patch.object(converter, "set_vocab", converter._set_vocab_none):
        converter(folder, gguf.LlamaFileType.ALL_F32, output).write()
    counted.unlink()


def read_gguf(path):
    import gguf

    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def drop_scaling(folder):
    def change(config):
        rope = config.get("text_config", config)["rope_parameters"]
        rope.get("full_attention", rope)["rope_type"] = "default"

    edit_config(folder, change)


def drop_window(folder):
    edit_config(folder, lambda config: config.get("text_config", config).update(sliding_window=999))


def overwrite(part, value):
    def change(tensors):
        for name in [name for name in tensors if part in name]:
            tensors[name].fill_(value)

    return lambda folder: edit_tensors(folder, change)


drop_sinks = overwrite("sinks", -1e4)
drop_biases = [overwrite(f"{name}_proj.bias", 0) for name in "qkv"]


@unittest.skipIf(MISSING, MISSING)
class Checked(unittest.TestCase):
    def setUp(self):
        self.scratch = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "model"

    def error(self, model, expected):
        """As a share of the largest logit. The chunks end inside pages and windows."""
        path = self.scratch / "logits.npy"
        tokens = ",".join(map(str, TOKENS))
        weft("logits", "-m", model, "--precise", "--chunk", 37, "--tokens", tokens, "-o", path)
        return numpy.abs(numpy.load(path) - expected).max() / numpy.abs(expected).max()

    def expect_match(self, model, expected):
        error = self.error(model, expected)
        print(f"{self.id().split('.')[-1]}, {model.name}: {error:.1e}")
        self.assertLess(error, TOLERANCE, model.name)

    def check(self, model, expected, *omissions, converted=True):
        """Each omission spoils a copy of the folder, which then must not pass."""
        self.expect_match(model, expected)
        ours = self.scratch / "weft.gguf"
        weft("quantize", model, ours, "--type", "f32")
        self.expect_match(ours, expected)
        for omit in omissions:
            spoiled = shutil.copytree(model, self.scratch / "spoiled", dirs_exist_ok=True)
            omit(spoiled)
            self.assertGreater(self.error(spoiled, expected), 10 * TOLERANCE, omit)
        if converted:
            with self.subTest("converted"):
                self.check_converted(model, expected, ours)

    def check_converted(self, folder, expected, ours):
        if not LLAMA_CPP:
            self.skipTest("WEFT_LLAMA_CPP is not set")
        theirs = self.scratch / "llama.cpp.gguf"
        convert(folder, theirs)
        self.expect_match(theirs, expected)
        our_tensors, their_tensors = read_gguf(ours), read_gguf(theirs)
        self.assertEqual(our_tensors.keys(), their_tensors.keys())
        for name, tensor in our_tensors.items():
            self.assertEqual(list(tensor.shape), list(their_tensors[name].shape), name)


class Transformers(Checked):
    def save(self, config_class, **settings):
        random_model(config_class(**SIZES | settings)).save_pretrained(self.folder)
        return self.folder, logits_of(self.folder)

    def test_gpt2(self):
        sizes = {"n_embd": 64, "n_head": 4, "n_layer": 3, "n_positions": 256, "n_ctx": 256}
        config = transformers.GPT2Config(vocab_size=checkpoints.VOCABULARY, **sizes)
        random_model(config).save_pretrained(self.folder)
        self.check(self.folder, logits_of(self.folder), overwrite("c_attn.bias", 0))

    def test_llama2(self):
        settings = {"num_key_value_heads": 4, "attention_bias": True, "mlp_bias": True}
        model = self.save(transformers.LlamaConfig, rope_parameters=LINEAR, **settings)
        self.check(*model, drop_scaling, *drop_biases, overwrite("down_proj.bias", 0))

    def test_llama3(self):
        settings = {"head_dim": 32, "tie_word_embeddings": True, "rope_parameters": LLAMA3}
        self.check(*self.save(transformers.LlamaConfig, **settings), drop_scaling)

    def test_mistral(self):
        settings = {"sliding_window": None, "rope_parameters": YARN | {"attention_factor": 1.3}}
        self.check(*self.save(transformers.MistralConfig, **settings), drop_scaling)

    # llama.cpp's converter leaves out the windows of Mistral and Qwen, and unusual settings.
    def test_mistral_with_a_window(self):
        model = self.save(transformers.MistralConfig, sliding_window=20, hidden_act="gelu")
        self.check(*model, drop_window, converted=False)

    def test_ministral(self):
        types = ["sliding_attention", "full_attention", "sliding_attention"]
        settings = {"sliding_window": 20, "layer_types": types, "head_dim": 16}
        model = self.save(transformers.MinistralConfig, **settings)
        self.check(*model, drop_window, converted=False)

    def test_qwen2(self):
        model = self.save(transformers.Qwen2Config, rope_parameters=YARN)
        self.check(*model, drop_scaling, *drop_biases)

    def test_qwen3(self):
        settings = {"head_dim": 32, "tie_word_embeddings": True, "rope_parameters": YARN}
        model = self.save(transformers.Qwen3Config, **settings)
        self.check(*model, drop_scaling, overwrite("q_norm", 1), overwrite("k_norm", 1))

    def test_qwen_with_windows(self):
        settings = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}
        rope = YARN | {"mscale": 1.5, "mscale_all_dim": 0.5, "beta_fast": 4.0, "beta_slow": 0.5}
        for config_class in transformers.Qwen2Config, transformers.Qwen3Config:
            model = self.save(config_class, rope_parameters=rope, **settings)
            edit_config(self.folder, lambda config: config.pop("layer_types"))
            self.check(*model, drop_window, drop_scaling, converted=False)

    @staticmethod
    def gemma3_settings():
        local = {"rope_type": "default", "rope_theta": 100.0}
        return {
            "num_hidden_layers": 7,
            "head_dim": 32,
            "query_pre_attn_scalar": 32,
            "sliding_window": 20,
            "rope_parameters": {"full_attention": dict(LINEAR), "sliding_attention": local},
        }

    def test_gemma3(self):
        settings = self.gemma3_settings() | {"final_logit_softcapping": 3.0}
        self.check(*self.save(transformers.Gemma3TextConfig, **settings), drop_scaling, drop_window)

    def test_gemma3_with_the_depth_and_score_scale_of_27b(self):
        settings = self.gemma3_settings() | {"num_hidden_layers": 62, "query_pre_attn_scalar": 16}
        self.check(*self.save(transformers.Gemma3TextConfig, **settings))

    def test_gemma3_in_an_older_config(self):
        def change(config):
            for key in "layer_types", "rope_parameters", "_sliding_window_pattern":
                config.pop(key, None)
            config.update(sliding_window_pattern=3, rope_theta=500, rope_local_base_freq=100)
            config.update(rope_scaling={"rope_type": "linear", "factor": 8.0})

        settings = self.gemma3_settings() | {"query_pre_attn_scalar": 20, "attention_bias": True}
        self.save(transformers.Gemma3TextConfig, **settings)
        edit_config(self.folder, change)
        self.check(self.folder, logits_of(self.folder), drop_window, converted=False)

    def test_gemma3_with_vision_and_defaults(self):
        def change(config):
            for key in "num_attention_heads", "num_key_value_heads", "head_dim", "layer_types":
                del config["text_config"][key]

        defaults = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256}
        text = SIZES | self.gemma3_settings() | defaults | {"query_pre_attn_scalar": 256}
        vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
        vision |= {"num_attention_heads": 2, "image_size": 8, "patch_size": 4}
        config = transformers.Gemma3Config(
            text_config=text, vision_config=vision, mm_tokens_per_image=4
        )
        random_model(config).save_pretrained(self.folder)
        edit_config(self.folder, change)
        self.check(self.folder, logits_of(self.folder), drop_scaling, drop_window)

    def save_gpt_oss(self, **settings):
        settings |= {"head_dim": 32, "sliding_window": 20, "num_local_experts": 6}
        settings |= {"num_experts_per_tok": 3, "rope_parameters": YARN | {"truncate": False}}
        return self.save(transformers.GptOssConfig, **settings)

    def test_gpt_oss(self):
        def round_to_bf16(tensors):
            tensors.update({name: tensor.bfloat16() for name, tensor in tensors.items()})

        self.save_gpt_oss()
        edit_tensors(self.folder, round_to_bf16)
        others = [overwrite(name, 0) for name in ("router.bias", "up_proj_bias", "down_proj_bias")]
        omissions = [drop_scaling, drop_window, drop_sinks, *drop_biases, *others]
        self.check(self.folder, logits_of(self.folder), *omissions)

    def test_gpt_oss_with_other_constants(self):
        self.check(*self.save_gpt_oss(swiglu_alpha=1.2, swiglu_limit=2.0), converted=False)

    def test_gpt_oss_in_mxfp4(self):
        def pack(tensors):
            for name in {name.rsplit("_", 1)[0] for name in packed}:
                del tensors[name]
            tensors.update(packed)

        self.save_gpt_oss()
        packed = checkpoints.give_mxfp4_experts(self.folder)
        expected = logits_of(self.folder)
        edit_tensors(self.folder, pack)
        quantization = {"quantization_config": {"quant_method": "mxfp4"}}
        edit_config(self.folder, lambda config: config.update(quantization))
        self.check(self.folder, expected)

    def test_rwkv4(self):
        sizes = {"vocab_size": checkpoints.VOCABULARY, "hidden_size": 64, "num_hidden_layers": 3}
        config = transformers.RwkvConfig(layer_norm_epsilon=1e-2, **sizes)
        random_model(config).save_pretrained(self.folder)
        self.check(self.folder, logits_of(self.folder), converted=False)


class Rwkv(Checked):
    def check_pth(self, version):
        path = self.scratch / "model.pth"
        state = checkpoints.rwkv_state(version)
        torch.save(state, path)
        try:
            expected = checkpoints.rwkv_logits(path, version)
        except ImportError:
            self.skipTest("rwkv is not installed")
        self.check(path, expected, converted=False)
        return state, expected

    def test_versions_before_5_2(self):
        for version in 4, 5.0, 5.1:
            self.check_pth(version)

    def test_rwkv5(self):
        state, expected = self.check_pth(5.2)
        checkpoints.save_rwkv_for_hugging_face(self.folder, state, 5.2)
        self.check(self.folder, expected, converted=False)

    def test_rwkv6(self):
        state, expected = self.check_pth(6)
        checkpoints.save_rwkv_for_hugging_face(self.folder, state, 6)
        self.check(self.folder, expected)

    def test_rwkv7(self):
        state, expected = self.check_pth(7)
        checkpoints.save_rwkv7_for_fla(self.folder, state)
        self.check(self.folder, expected)


if __name__ == "__main__":
    unittest.main(verbosity=2)
