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

# The roles postgres and app exist already, so they are only altered.
roles() {
  local existing
  existing=$(sql --command "SELECT format('CREATE ROLE %I;', rolname) FROM pg_roles")
  grep --text --invert-match --line-regexp --fixed-strings "$existing" "$BACKUP/roles.sql" | without_grantors
}

# From version 16 on, PostgreSQL refuses most of the grantors that earlier versions recorded for a role's members.
without_grantors() {
  if (($(sql --command "SHOW server_version_num") >= 160000)); then
    sed --regexp-extended '/^GRANT .* INHERIT (TRUE|FALSE)/! s/^(GRANT .* TO .*) GRANTED BY .*;$/\1;/'
  else
    cat
  fi
}

# The database's own owner, comment, privileges and settings, which pg_restore prints only as part of creating it.
# A new connection would end the transaction. A limit of 0 is how a last backup shut the source's clients out.
database_properties() {
  pg_restore --create --list "$BACKUP/app.dump" |
    grep --text --extended-regexp '^[0-9]+; [0-9]+ [0-9]+ ((ACL|COMMENT|SECURITY LABEL) - )?DATABASE ' >/tmp/entries
  pg_restore --create --use-list /tmp/entries --file - "$BACKUP/app.dump" |
    sed -e '/^CREATE DATABASE app WITH /d' -e '/^\\connect app$/d' -e '/^ALTER DATABASE app CONNECTION LIMIT = 0;$/d'
}

# The only COMMIT is the last statement that pg_restore prints, so a failure at any step loads nothing.
whole_backup() {
  echo "BEGIN;"
  roles
  database_properties
  pg_restore --single-transaction --file - "$BACKUP/app.dump"
}

# Objects that initdb did not make have numbers from 16384. If there are any, an earlier attempt got through.
restored=$(sql --command "SELECT EXISTS (SELECT FROM pg_depend WHERE objid >= 16384)
                              OR EXISTS (SELECT FROM pg_largeobject_metadata)")
if [[ $restored == f ]]; then
  whole_backup | sql >/dev/null
  sql --command ANALYZE
fi
