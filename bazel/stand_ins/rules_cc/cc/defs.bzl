"""Forwards to the native rules: Debian's bazel-rules-cc is too new for Debian's Bazel."""

def cc_binary(**attributes):
    native.cc_binary(**attributes)

def _link_only_impl(ctx):
    return [CcInfo(linking_context = ctx.attr.library[CcInfo].linking_context)]

_link_only = rule(
    implementation = _link_only_impl,
    attrs = {"library": attr.label(providers = [CcInfo])},
)

def cc_library(name, deps = [], implementation_deps = [], **attributes):
    """Adds later Bazels' `implementation_deps`, whose headers the library's users cannot include."""
    if not implementation_deps:
        native.cc_library(name = name, deps = deps, **attributes)
        return
    private = dict(attributes, visibility = ["//visibility:private"])
    native.cc_library(name = name + "_objects", deps = deps + implementation_deps, **private)
    _link_only(name = name + "_link", library = name + "_objects", visibility = private["visibility"])
    native.cc_library(name = name, deps = [name + "_link"] + deps, **dict(attributes, srcs = []))

def cc_test(**attributes):
    native.cc_test(**attributes)

def cc_toolchain(**attributes):
    native.cc_toolchain(**attributes)

def cc_toolchain_suite(**attributes):
    native.cc_toolchain_suite(**attributes)
