#!/bin/bash
# Finds the newest record, for a RECORD that was restored and may be older than the volumes. It changes nothing.
# Any later record that took effect went through the primary or the partner, so their word is enough.

# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

declare -A newest=() told=()
line=${RECORD:?}
parse_record newest "$line" || die "the record is damaged: $line"
write_passfile

while true; do
  silent=" ${newest[primary]} ${newest[partner]-} "
  epoch=${newest[epoch]}
  members=${newest[members]}
  for member in ${members//,/ }; do
    answer=$(ask "$member" --command "SELECT pg_read_file('/data/record')") || continue
    parse_record told "$answer" && [[ ${told[id]} == "${newest[id]}" ]] || continue
    silent=${silent/ $member / }
    if ((told[epoch] > newest[epoch])); then
      line=$answer
      parse_record newest "$line"
    fi
  done
  if [[ $epoch == "${newest[epoch]}" && $silent != *[0-9]* ]]; then break; fi
  sleep 1
done
printf '%s' "$line" >/dev/termination-log
