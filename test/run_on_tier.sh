#!/usr/bin/env bash
# Usage: run_on_tier.sh TIER TEST_BINARY [ARGS]
# Runs no tests if WEFT_ISA names another tier.
set -eu

tier=$1
shift
if [[ ${WEFT_ISA:-$tier} != "$tier" ]]; then
  exec "$@" '--gtest_filter=-*'
fi
WEFT_ISA=$tier exec "$@"
