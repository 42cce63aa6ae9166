workspace(name = "weft")

# Debian's Bazel builds without a network once the repositories that it expects are local.

local_repository(
    name = "rules_java",
    path = "/usr/share/bazel/rules/java",
)

local_repository(
    name = "rules_cc",
    path = "bazel/stand_ins/rules_cc",
)

local_repository(
    name = "remote_coverage_tools",
    path = "bazel/stand_ins/remote_coverage_tools",
)
