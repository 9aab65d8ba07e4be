#!/bin/sh
# Generates configure and the Makefile templates.
set -eu
cd "$(dirname "$0")"
mkdir -p config/aux
autoreconf --install
