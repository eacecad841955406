#!/usr/bin/env bash
# Unpacks promtool, which conda-forge lacks, from the system's own apt sources. It needs no root and installs nothing.
#
#     scripts/get_promtool.sh FILE
set -euo pipefail

target=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt=(apt-get -qq -o Dir::State::Lists="$work" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
# Older releases keep it in the server's package.
"${apt[@]}" download promtool 2> /dev/null || "${apt[@]}" download prometheus
dpkg-deb -x ./prom*.deb .
install -D usr/bin/promtool "$target"
