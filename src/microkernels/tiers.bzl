"""Compiles the kernel sources once per instruction-set tier."""

load("//bazel:rules.bzl", "weft_library")

# Each tier also has a header in tiers/ and an entry in dispatch.cc.
TIERS = {
    "baseline": ["-march=x86-64-v2"],
    "avx2": ["-march=x86-64-v3"],
    "avx512vnni": ["-march=x86-64-v4", "-mavx512vnni"],
}

def tier_library(name, srcs, copts, **attributes):
    weft_library(
        name = name,
        srcs = srcs,
        copts = copts + [
            # In every build mode: a library function that stayed out of line could be linked into
            # code for older CPUs.
            "-O2",
            "-DHWY_COMPILE_ONLY_STATIC",
            "-DHWY_DISABLE_PCLMUL_AES",
            "-DWEFT_TIER=" + name,
            "-DWEFT_TIER_HEADER='\"src/microkernels/tiers/%s.h\"'" % name,
        ],
        deps = [":tier_headers"],
        **attributes
    )
