#!/bin/bash
# probe.sh ready|alive. A member that is recovering or cloning is alive, however long that takes, but not ready.

if [[ ! -e /run/sampledb/ready ]]; then
  [[ $1 == alive ]]
  exit
fi
postgres=$(command -v postgres)
"${postgres%/*}/pg_isready" --quiet --host /run/sampledb --username postgres --timeout 3
answer=$?
# 1 is a server that answers, but takes no connections yet.
((answer == 0)) || [[ $answer == 1 && $1 == alive ]]
