#!/bin/sh
exec "${WEFT_TEST_PYTHON:-python3}" "$@"
