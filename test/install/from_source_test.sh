#!/usr/bin/env bash
# Usage: from_source_test.sh CASE
# Builds the guide's projects that fetch Weft by its Git URL.
# shellcheck source=test/install/support.sh
source test/install/support.sh

# A repository of the checkout as it is now, committed or not.
checkout=$(dirname "$(realpath "$FILES/VERSION")")
repository=$TEST_TMPDIR/weft
git init --quiet --initial-branch=main "$repository"
git -C "$repository" --work-tree="$checkout" add --all
git -C "$repository" -c user.name=test -c user.email=test@localhost commit --quiet --message=Weft

with_url() { sed "s|WEFT_URL|file://$repository|"; }

fetch_content() {
  snippet 'With FetchContent' | with_url >CMakeLists.txt
  add_cmake_programs ''
  cmake -S . -B build
  cmake --build build --parallel "$(nproc)"
  check_app build/app
  check_generate build/generate
  build/all_libraries "$MODEL"
}

skip() {
  echo "<testsuite><testcase name='$TEST_TARGET'><skipped message='$1'/></testcase></testsuite>" \
    >"$XML_OUTPUT_FILE"
  exit
}

build_with_bazel() {
  snippet 'With Bazel' 2 >BUILD
  local build=("$1" --batch --output_user_root="$TEST_TMPDIR/bazel" build -c opt)
  "${build[@]}" --nobuild @weft//:libweft_llm @weft//:librwkv
  "${build[@]}" :app
  check_app bazel-bin/app
}

bazel_workspace() {
  snippet 'With Bazel' 1 | with_url >WORKSPACE
  sed "/^workspace/d; s|\"bazel/|\"$checkout/bazel/|" "$checkout/WORKSPACE" >>WORKSPACE
  build_with_bazel bazel
}

# Debian has no Bazel that reads MODULE.bazel, and such a one fetches modules from a registry.
bazel_module() {
  [[ -n ${WEFT_TEST_BAZEL:-} ]] || skip 'WEFT_TEST_BAZEL names no Bazel 9'
  snippet 'With Bazel' 3 | with_url >MODULE.bazel
  build_with_bazel "$WEFT_TEST_BAZEL"
}

"$1"
