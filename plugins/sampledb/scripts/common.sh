# shellcheck shell=bash
# What every script shares. DB is the SampleDB's name.

set -euo pipefail

# Debian puts slow Perl wrappers of the client programs before the programs themselves.
PATH=$(dirname "$(command -v postgres || echo /usr/bin/postgres)"):$PATH
export PGUSER=postgres PGDATABASE=postgres PGCONNECT_TIMEOUT=2 PGPASSFILE=/run/sampledb/pgpass
# The spec's parameters are meant for the application's sessions.
export PGOPTIONS='-c statement_timeout=0 -c lock_timeout=0 -c default_transaction_read_only=off'
PGOPTIONS+=' -c default_transaction_isolation=read\ committed -c idle_in_transaction_session_timeout=0'
readonly SECRETS=/sampledb/secrets

log() { printf 'sampledb: %s\n' "$*" >&2; }

# The message becomes the container's termination message, and from there part of the SampleDB's status.
die() {
  log "$*"
  printf '%s' "$*" >/dev/termination-log
  exit 1
}

sql() { psql --no-psqlrc --no-password --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 "$@"; }

# A peer that vanishes in mid-query must not hold a caller for the kernel's two hours.
address_of() {
  printf 'host=%s-%s keepalives_idle=5 keepalives_interval=2 keepalives_count=3 tcp_user_timeout=10000' "$DB" "$1"
}

# ask MEMBER PSQL_ARGUMENT...
ask() { sql --dbname "$(address_of "$1")" "${@:2}"; }

write_passfile() {
  local password
  password=$(<"$SECRETS/system")
  password=${password//\\/\\\\}
  (umask 077 && printf '*:*:*:postgres:%s\n' "${password//:/\\:}" >"$PGPASSFILE.new")
  mv "$PGPASSFILE.new" "$PGPASSFILE"
}

# parse_record ARRAY LINE: the line is words of the form key=value. Fails on anything else.
parse_record() {
  local -n fields=$1
  local words word
  fields=()
  read -ra words <<<"$2"
  for word in "${words[@]}"; do
    [[ $word =~ ^([a-z]+)=([a-z0-9,:]*)$ ]] || return 1
    fields["${BASH_REMATCH[1]}"]=${BASH_REMATCH[2]}
  done
  [[ -n ${fields[id]-} && "${fields[epoch]-} ${fields[term]-} ${fields[primary]-}" =~ ^[0-9]+\ [0-9]+\ [0-9]$ ]]
}

# standby_name MEMBER TERM. With the term in it, a standby never counts for the primary of another term.
standby_name() { printf 'member_%s_term_%s' "$1" "$2"; }
