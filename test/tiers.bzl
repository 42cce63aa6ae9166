"""Runs one test binary under each instruction-set tier."""

load("//bazel:rules.bzl", "weft_binary")
load("//src/microkernels:tiers.bzl", "TIERS", "if_tier_exists")

def tier_test(name, srcs, deps, data = []):
    """Defines the suite `name`, of one test `name_TIER` for each tier."""
    binary = name + "_binary"
    weft_binary(
        name = binary,
        testonly = True,
        srcs = srcs,
        copts = ["-O1"],
        data = data,
        deps = deps + ["//third_party:gtest"],
    )
    for tier in TIERS:
        native.sh_test(
            name = name + "_" + tier,
            srcs = ["//test:run_on_tier.sh"],
            args = [tier, "$(rootpath :%s)" % binary] + if_tier_exists(tier, [], ["--gtest_filter=-*"]),
            data = [binary],
        )
    native.test_suite(
        name = name,
        tests = [name + "_" + tier for tier in TIERS],
        visibility = ["//test:__pkg__"],
    )
