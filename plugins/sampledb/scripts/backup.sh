#!/bin/bash
# Dumps the database into /backups/$BACKUP. Without BACKUP it is a scheduled backup, named by its time, and only
# the newest KEEP of those stay. A backup appears whole or not at all, and is never overwritten.
# ID is the database's, and LAST is true for the backup before its deletion.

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
  # The Job that restores it may run as another user of the volume's group.
  chmod g+rwx "$partial"
  if [[ ${LAST-} == true ]]; then
    # Nothing may be acknowledged that this backup lacks. The limit does not bind a superuser.
    sql --command "ALTER DATABASE app CONNECTION LIMIT 0" --command "SELECT pg_terminate_backend(pid, 10000)
      FROM pg_stat_activity WHERE datname = 'app' AND backend_type = 'client backend'" >/dev/null
  fi
  echo "$ID" >"$partial/id"
  pg_dumpall --no-password --roles-only --no-role-passwords --file "$partial/roles.sql"
  pg_dump --no-password --format custom --file "$partial/app.dump" app
  sync "$partial"/* "$partial"
  mv --no-target-directory -- "$partial" "$name"
  sync .
fi

if [[ -z ${BACKUP-} ]]; then
  # The backups of an earlier database of this name may be all that is left of it.
  scheduled=()
  for backup in scheduled-*; do
    if grep --quiet --no-messages --line-regexp "$ID" "$backup/id"; then scheduled+=("$backup"); fi
  done
  for ((oldest = 0; oldest < ${#scheduled[@]} - KEEP; oldest++)); do
    mv --no-target-directory -- "${scheduled[oldest]}" ".partial-${scheduled[oldest]}"
    rm -rf -- ".partial-${scheduled[oldest]}"
  done
fi
printf '%s %s' "$name" "$(date --utc --reference "$name/app.dump" +%FT%TZ)" >/dev/termination-log
