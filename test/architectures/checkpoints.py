"""Makes small checkpoints whose every parameter is random, and their expected logits."""

import importlib
import json
import os
import re
import sys
from unittest import mock

import safetensors.torch
import torch
import transformers
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

VOCABULARY = 96
# Past a page of the KV cache, and past the windows and the original contexts below.
TOKENS = torch.randint(VOCABULARY, (150,), generator=torch.Generator().manual_seed(0)).tolist()

SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-3,
}


def random_like(name, shape):
    """Keeps activations, and so attention's scores, of order 1."""
    values = torch.randn(shape)
    if re.search(r"time_mix|time_maa_.$|\.x_.$", name):
        return torch.rand(shape)
    if re.search(r"(norm|ln\w*|k_k|k_a)(\.weight)?$", name):
        return 1 + 0.3 * values
    if "sinks" in name:
        return 2 + values
    if len(shape) == 1 or re.search(r"bias$|0$|r_k$|time_(decay|first|faaaa)$", name):
        return 0.5 * values
    inputs_first = not name.endswith("weight") or ".c_" in name
    return values / shape[-2 if inputs_first else -1] ** 0.5


def random_model(config, kind=transformers.AutoModelForCausalLM):
    torch.manual_seed(1)
    model = kind.from_config(config, attn_implementation="eager").eval()
    for name, parameter in model.named_parameters():
        parameter.data = random_like(name, parameter.shape)
        if "norm" in name and config.model_type.startswith("gemma"):
            parameter.data -= 1  # The model adds it.
        if name.endswith("gate_up_proj"):
            parameter.data *= 4  # Reaches the clamps.
    return model


def logits_of(folder, kind=transformers.AutoModelForCausalLM):
    model = kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        return model(torch.tensor([TOKENS]), use_cache=False).logits[0].numpy()


def edit_config(folder, change):
    path = folder / "config.json"
    config = json.loads(path.read_text())
    change(config)
    path.write_text(json.dumps(config))


def edit_tensors(folder, change):
    path = folder / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}
    change(tensors)
    safetensors.torch.save_file(tensors, path)


def give_mxfp4_experts(folder):
    """Replaces the experts with random ones that MXFP4 holds, and returns those as it would."""
    packed = {}

    def replace(tensors):
        for name in [name for name in tensors if name.endswith("_proj") and "experts" in name]:
            experts, inputs, outputs = tensors[name].shape
            shape = (experts, outputs, inputs // 32)
            largest = 125 if "gate_up" in name else 122
            blocks = packed[name + "_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            scales = packed[name + "_scales"] = largest - torch.randint(3, shape, dtype=torch.uint8)
            tensors[name] = convert_moe_packed_tensors(blocks, scales).float().contiguous()

    edit_tensors(folder, replace)
    return packed


def rwkv_state(version, width=128, head_size=64, layers=3):
    """A state dictionary as RWKV's training code saves it. 5.0 has no gate."""
    heads, row = width // head_size, (1, 1, width)
    att = {f"{name}.weight": (width, width) for name in ("receptance", "key", "value", "output")}
    ffn = {"key.weight": (160, width), "value.weight": (width, 160)}
    prefix = "time_mix_" if version < 6 else "time_maa_" if version < 7 else "x_"
    letters = {4: "kvr", 5.0: "kvr", 5.1: "kvrg", 5.2: "kvrg", 6: "xwkvrg", 7: "rwkvag"}[version]
    att |= {prefix + letter: row for letter in letters}
    ffn |= {prefix + letter: row for letter in ("kr" if version < 7 else "k")}
    if version < 7:
        ffn["receptance.weight"] = (width, width)
    if version > 4:
        att |= {"ln_x.weight": (width,), "ln_x.bias": (width,)}
    if 5 < version < 7:
        att["gate.weight"] = (width, width)
    if version < 5.2:
        att |= dict.fromkeys(("time_decay", "time_first"), (width if version == 4 else heads,))
    elif version < 7:
        att["time_decay"] = row if version == 6 else (heads, head_size)
        att["time_faaaa"] = (heads, head_size)
    if version == 6:
        att |= {"time_maa_w1": (width, 160), "time_maa_w2": (5, 32, width)}
        att |= {"time_decay_w1": (width, 64), "time_decay_w2": (64, width)}
    if version == 7:
        for letter, rank in zip("wavg", (16, 24, 8, 32), strict=True):
            att |= {f"{letter}1": (width, rank), f"{letter}2": (rank, width)}
        att |= dict.fromkeys(("w0", "a0", "v0", "k_k", "k_a"), row) | {"r_k": (heads, head_size)}

    shapes = dict.fromkeys(("emb.weight", "head.weight"), (VOCABULARY, width))
    norms = ["blocks.0.ln0", "ln_out"]
    for layer in range(layers):
        norms += [f"blocks.{layer}.ln1", f"blocks.{layer}.ln2"]
        shapes |= {f"blocks.{layer}.att.{name}": shape for name, shape in att.items()}
        shapes |= {f"blocks.{layer}.ffn.{name}": shape for name, shape in ffn.items()}
    shapes |= {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}
    torch.manual_seed(2)
    return {name: random_like(name, shape) for name, shape in shapes.items()}


def rwkv_logits(path, version):
    os.environ["RWKV_JIT_ON"] = "0"
    os.environ["RWKV_V7_ON"] = "1" if version == 7 else "0"
    # Version 7 asks for TorchScript regardless, which PyTorch no longer has in full.
    eager = {"ScriptModule": torch.nn.Module, "script": lambda f: f, "script_method": lambda f: f}
    with mock.patch.multiple(torch.jit, create=True, **eager):
        sys.modules.pop("rwkv.model", None)
        module = importlib.import_module("rwkv.model")
    model = module.RWKV(str(path.with_suffix("")), "cpu fp32")
    return model.forward(TOKENS, None, full_output=True)[0].numpy()


def save_folder(folder, config, state, renames):
    tensors = {}
    for original, tensor in state.items():
        name = original
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = (tensor.T if "lora" in name and "weight" in name else tensor).contiguous()
    folder.mkdir()
    width = state["emb.weight"].shape[1]
    sizes = {"vocab_size": VOCABULARY, "hidden_size": width, "intermediate_size": 160}
    (folder / "config.json").write_text(json.dumps(config | sizes | {"num_hidden_layers": 3}))
    safetensors.torch.save_file(tensors, folder / "model.safetensors")


def save_rwkv_for_hugging_face(folder, state, version):
    config = {
        "model_type": f"rwkv{int(version)}",
        "architectures": [f"Rwkv{int(version)}ForCausalLM"],
        "head_size": 64,
        "head_size_divisor": 8,
        "layer_norm_epsilon": 1e-5,
        "rescale_every": 2,
    }
    renames = {r"^(?!head)": "rwkv.", r"emb\.": "embeddings.", "ln0": "pre_ln"}
    renames |= {r"att\.": "attention.", r"ffn\.": "feed_forward."}
    renames |= {f"mix_{name[0]}$": f"mix_{name}" for name in ("key", "value", "receptance", "gate")}
    save_folder(folder, config, state, renames)


def save_rwkv7_for_fla(folder, state):
    config = {"model_type": "rwkv7", "architectures": ["RWKV7ForCausalLM"], "head_dim": 64}
    config |= {"norm_eps": 1e-5, "decay_low_rank_dim": 16, "a_low_rank_dim": 24}
    config |= {"v_low_rank_dim": 8, "gate_low_rank_dim": 32}
    renames = {
        r"^emb": "model.embeddings",
        r"^ln_out": "model.norm",
        r"^head": "lm_head",
        r"^blocks": "model.layers",
        "ln0": "pre_norm",
        "ln1": "attn_norm",
        "ln2": "ffn_norm",
        "ln_x": "g_norm",
        r"att\.(?=receptance|key|value|output)(.)\w+": r"att.\1_proj",
        r"att\.(.)0$": r"att.\1_lora.lora.2.bias",
        r"att\.(.)1$": r"att.\1_lora.lora.0.weight",
        r"att\.(.)2$": r"att.\1_lora.lora.2.weight",
        r"att\.": "attn.",
    }
    used = {name: tensor for name, tensor in state.items() if not re.search(r"0\.att\.v\d", name)}
    save_folder(folder, config, used, renames)
