#!/bin/bash
# Loads /backups/$BACKUP into the empty database, in one transaction. It never drops anything.

# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

declare -A record=()
parse_record record "${RECORD:?}" || die "the record is damaged: $RECORD"
# The Services are closed, and the primary may have changed since this Job was made.
members=${record[members]}
export PGHOST=$DB-${members//,/,$DB-} PGTARGETSESSIONATTRS=read-write PGDATABASE=app
write_passfile
cd /backups

if [[ ! -e $BACKUP/app.dump ]]; then
  shopt -s nullglob
  known=(*)
  die "there is no backup named $BACKUP; the volume holds: ${known[*]:-none}"
fi

# Objects that initdb did not make have numbers from 16384. If there are any, an earlier attempt got through.
restored=$(sql --command "SELECT EXISTS (SELECT FROM pg_depend WHERE objid >= 16384)")
if [[ $restored == f ]]; then
  # The roles postgres and app exist already, so some of these statements fail.
  sql --set ON_ERROR_STOP=0 --file "$BACKUP/roles.sql"
  pg_restore --no-password --single-transaction --dbname app "$BACKUP/app.dump"
  sql --command ANALYZE
fi
