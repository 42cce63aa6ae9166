#!/bin/bash
# Usage: symbols_test.sh TIER ARCHIVE...
# A tier's code must run only after dispatch has chosen it. The linker could hand a shared symbol
# to code for an older CPU, and a static initializer would run on every CPU.
set -euo pipefail
tier=$1
shift
(($#)) || exit 0 # The tier is for another processor.

fail() {
  printf '%s %s\n' "$tier" "$1" >&2
  exit 1
}

exported=$(nm --demangle --defined-only --extern-only --print-file-name "$@")
grep -q "weft::$tier::kKernels$" <<<"$exported" || fail "does not export its table"

# A template's instance belongs to the tier if any of its arguments does.
if grep -Ev "weft::$tier::|hwy::N_[A-Z0-9_]+::" <<<"$exported"; then
  fail "defines these symbols outside its namespace"
fi

sections=$(readelf --wide --section-headers "$@")
if grep -E '\.(init_array|preinit_array|ctors)' <<<"$sections"; then
  fail "has a static initializer"
fi
