"""One static library from many cc_library targets."""

def _linker_inputs(targets):
    return [item for target in targets for item in target[CcInfo].linking_context.linker_inputs.to_list()]

def _objects(targets):
    return [
        file
        for item in _linker_inputs(targets)
        for library in item.libraries
        for file in library.pic_objects or library.objects
    ]

def _cc_archive_impl(ctx):
    left_out = {file: None for file in _objects(ctx.attr.without)}
    objects = [file for file in _objects([ctx.attr.library]) if file not in left_out]
    ctx.actions.run_shell(
        # "q" keeps members of one name, which each tier has.
        command = 'ar qcsD "$@"',
        arguments = [file.path for file in [ctx.outputs.archive] + objects],
        inputs = objects,
        outputs = [ctx.outputs.archive],
        use_default_shell_env = True,
    )
    flags = {flag: None for item in _linker_inputs([ctx.attr.library]) for flag in item.user_link_flags}
    ctx.actions.write(ctx.outputs.flags, " ".join(flags.keys()) + "\n")

cc_archive = rule(
    doc = "Writes NAME.a, and in NAME.flags the system libraries that `library` links.",
    implementation = _cc_archive_impl,
    attrs = {
        "library": attr.label(providers = [CcInfo]),
        "without": attr.label_list(providers = [CcInfo], doc = "What other archives hold."),
    },
    outputs = {"archive": "%{name}.a", "flags": "%{name}.flags"},
)
