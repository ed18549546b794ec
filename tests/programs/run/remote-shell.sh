#!/bin/sh
# Stands in for ssh: runs the command on this machine, with a fresh environment as on another node.
shift
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" ON_OTHER_NODE=yes sh -c "$*"
