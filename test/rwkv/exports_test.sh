#!/usr/bin/env bash
# Usage: exports_test.sh LIBRARY HEADER
# The library exports the header's functions and nothing else, and needs no text library.
set -euo pipefail

declared=$(grep '^RWKV_API' "$2" | grep -o 'rwkv_[a-z_]*(' | tr -d '(' | sort)
exported=$(nm --dynamic --defined-only --format=just-symbols "$1" | sort)
diff <(echo "$declared") <(echo "$exported")

needed=$(readelf --dynamic "$1" | grep NEEDED)
if grep -E 'pcre|utf8proc|curl' <<<"$needed"; then exit 1; fi
