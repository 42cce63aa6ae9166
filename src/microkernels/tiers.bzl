"""Compiles the kernel sources once per instruction-set tier."""

load("//bazel:rules.bzl", "weft_library")

# Each tier also has a header in tiers/ and an entry in dispatch.cc. CMake reads these lines too.
X86_64_TIERS = {
    "baseline": ["-march=x86-64-v2"],
    "avx2": ["-march=x86-64-v3"],
    "avxvnni": ["-march=x86-64-v3", "-mavxvnni", "-DWEFT_PARENT_TIER=avx2"],
    "avx512vnni": ["-march=x86-64-v4", "-mavx512vnni"],
}

AARCH64_TIERS = {
    "baseline": ["-march=armv8-a"],
    "dotprod": ["-march=armv8.2-a+dotprod", "-DWEFT_PARENT_TIER=baseline"],
    "i8mm": ["-march=armv8.2-a+i8mm", "-DWEFT_PARENT_TIER=baseline"],
}

# The names on any processor.
TIERS = dict(X86_64_TIERS, **AARCH64_TIERS).keys()

def by_processor(x86_64, aarch64):
    return select({"//src/microkernels:aarch64": aarch64, "//conditions:default": x86_64})

def if_tier_exists(tier, then, otherwise = []):
    return by_processor(
        x86_64 = then if tier in X86_64_TIERS else otherwise,
        aarch64 = then if tier in AARCH64_TIERS else otherwise,
    )

def kernel_library(name, copts, **attributes):
    weft_library(
        name = name,
        copts = copts + [
            # In every build mode: a library function that stayed out of line could be linked into
            # code for older CPUs.
            "-O2",
            "-DHWY_COMPILE_ONLY_STATIC",
            "-DHWY_DISABLE_PCLMUL_AES",
            "-DWEFT_TIER=" + name,
        ],
        deps = [":tier_headers"],
        **attributes
    )

def tier_header(name):
    return ["-DWEFT_TIER_HEADER='\"src/microkernels/tiers/%s.h\"'" % name]

def tier_library(name, srcs):
    """A tier, which is empty on another processor."""
    x86_64 = X86_64_TIERS.get(name, [])
    aarch64 = AARCH64_TIERS.get(name, [])
    has_parent = "WEFT_PARENT_TIER" in str(x86_64 + aarch64)
    kernel_library(
        name = name,
        srcs = if_tier_exists(name, ["gemm.cc", "tier.cc"] if has_parent else srcs),
        copts = by_processor(
            x86_64 = x86_64 + tier_header("x86_64/" + name),
            aarch64 = aarch64 + tier_header("aarch64/" + name),
        ),
    )
