#!/bin/bash
# Dumps the database into /backups/$BACKUP. Without BACKUP it is a scheduled backup, named by its time, and only
# the newest KEEP of those stay. A backup appears whole or not at all, and is never overwritten.

# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

name=${BACKUP:-scheduled-$(date --utc +%Y%m%d-%H%M%S)}
export PGHOST=$DB-rw PGCONNECT_TIMEOUT=10
write_passfile
cd /backups

if [[ ! -e $name ]]; then
  # What a killed backup left behind. One that is under way writes more often than this.
  for stale in .partial-*/; do
    if [[ -d $stale && -z $(find "$stale" -mmin -1440 -print -quit) ]]; then rm -rf -- "$stale"; fi
  done
  partial=$(mktemp --directory .partial-XXXXXXXX)
  trap 'rm -rf -- "$partial"' EXIT
  pg_dumpall --no-password --roles-only --no-role-passwords --file "$partial/roles.sql"
  pg_dump --no-password --format custom --file "$partial/app.dump" app
  sync "$partial"
  mv --no-target-directory -- "$partial" "$name"
  sync .
fi

if [[ -z ${BACKUP-} ]]; then
  scheduled=(scheduled-*)
  for ((oldest = 0; oldest < ${#scheduled[@]} - KEEP; oldest++)); do
    mv --no-target-directory -- "${scheduled[oldest]}" ".partial-${scheduled[oldest]}"
    rm -rf -- ".partial-${scheduled[oldest]}"
  done
fi
printf '%s %s' "$name" "$(date --utc --reference "$name/app.dump" +%FT%TZ)" >/dev/termination-log
