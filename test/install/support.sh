# Sourced by the tests beside it. Moves to an empty folder with the examples and the guide's app.cc.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
set -o errtrace

FILES=$PWD
MODEL=$FILES/models/bundled.gguf

# Usage: snippet HEADING [N]. Prints the Nth block of code after a heading of the guide.
snippet() {
  awk -v heading="$1" -v wanted="${2:-1}" '
    /^#+ / && !inside { found = substr($0, index($0, " ") + 1) == heading }
    /^```/ { inside = !inside; blocks += found && inside; next }
    found && inside && blocks == wanted { print; printed = 1 }
    END { exit !printed }' "$FILES/docs/embedding.md"
}

# app.cc says in a comment what it prints.
check_app() {
  diff <("$1") <(sed -n 's|.*printf.*// ||p' app.cc)
}

# The bundled model completes a phrase that its training text is full of.
check_generate() {
  [[ $("$1" "$MODEL" 'And the children of Isr') == ael* ]]
}

# Usage: add_cmake_programs SUFFIX. Adds C programs that link the libraries above libweft.
add_cmake_programs() {
  cat >>CMakeLists.txt <<END
add_executable(generate$1 generate.c)
target_link_libraries(generate$1 weft::llm$1)
add_executable(all_libraries$1 all_libraries.c)
target_link_libraries(all_libraries$1 weft::weft$1 weft::llm$1 weft::rwkv$1)
END
}

mkdir "$TEST_TMPDIR/project"
cd "$TEST_TMPDIR/project"
cp "$FILES"/examples/*.{c,h} "$FILES/test/install/all_libraries.c" .
snippet 'A first program' >app.cc
