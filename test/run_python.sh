#!/bin/sh
# The system's interpreter is the one that sees the package python3-numpy.
exec "${WEFT_TEST_PYTHON:-/usr/bin/python3}" "$@"
