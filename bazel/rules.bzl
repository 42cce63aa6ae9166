"""C++ rules with Weft's compiler flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

COPTS = [
    "-std=c++20",
    # Results must not depend on which multiply-adds the compiler chose to fuse.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wno-missing-field-initializers",
]

def weft_library(name, copts = [], deps = [], implementation_deps = [], **attributes):
    """A static library, whose users cannot include the headers of `implementation_deps`."""
    if Label("//:BUILD.bazel").workspace_root:
        # Inside another project, whose rules may be too old to hide headers.
        deps = deps + implementation_deps
    else:
        attributes["implementation_deps"] = implementation_deps
    cc_library(name = name, copts = COPTS + copts, deps = deps, linkstatic = True, **attributes)

def weft_binary(name, copts = [], **attributes):
    cc_binary(name = name, copts = COPTS + copts, **attributes)

def weft_shared_library(name, prefix, deps = [], linkopts = [], **attributes):
    """A shared library that exports the symbols that start with `prefix`, and no others."""
    script = name + ".lds"
    native.genrule(
        name = name + "_exports",
        outs = [script],
        cmd = "echo '{ global: %s*; local: *; };' > $@" % prefix,
    )
    weft_binary(
        name = name,
        linkopts = [
            "-Wl,--version-script=$(location %s)" % script,
            "-Wl,-soname," + name,
            "-Wl,--as-needed,--no-undefined",
        ] + linkopts,
        linkshared = True,
        deps = deps + [script],
        **attributes
    )

def weft_test(name, copts = [], deps = [], **attributes):
    cc_test(
        name = name,
        copts = COPTS + ["-O1"] + copts,  # Tests spend longer compiling than running.
        linkstatic = True,
        deps = deps + ["//third_party:gtest"],
        **attributes
    )

def weft_python_test(name, main, args = [], data = [], **attributes):
    """Runs the script `main` with the interpreter in $WEFT_TEST_PYTHON, or the system's."""
    native.sh_test(
        name = name,
        srcs = ["//test:run_python.sh"],
        args = ["$(rootpath %s)" % main] + args,
        data = [main] + data,
        **attributes
    )
