# shellcheck shell=bash
# Configures, starts and stops this member's PostgreSQL server.

readonly RUN=/run/sampledb
export PGDATA=/data/pgdata PGHOST=$RUN

server= # its process id

# Sleeps without starting a process: nothing ever writes to this pipe.
exec {idle}<> <(:)
pause() { read -rt "$1" -u "$idle" || true; }

running() { [[ -n $server ]] && kill -0 "$server" 2>/dev/null; }

control_value() { LC_ALL=C pg_controldata | sed -n "s/^$1: *//p"; }

# An eighth of the volume, from 64 MB to 1 GB.
wal_budget() {
  local megabytes
  megabytes=$(df --block-size=1M --output=size /data | tail -n 1)
  megabytes=$((megabytes / 8))
  echo "$((megabytes < 64 ? 64 : megabytes > 1024 ? 1024 : megabytes))MB"
}

write_base_settings() {
  local budget
  budget=$(wal_budget)
  printf '%s\n' "wal_keep_size = $budget" "max_wal_size = $budget" "wal_sender_timeout = 15s" \
    "wal_receiver_timeout = 15s" "wal_retrieve_retry_interval = 500ms" "max_wal_senders = 24" \
    "${PARAMETERS-}" \
    "listen_addresses = '*'" "unix_socket_directories = '$RUN'" "hba_file = '$RUN/hba.conf'" >"$RUN/base.conf"
  : >"$RUN/raised.conf"
  printf '%s\n' "local all all trust" "host all all all scram-sha-256" \
    "host replication postgres all scram-sha-256" >"$RUN/hba.conf"
}

# A standby refuses to run with less of these than its primary had, so a decrease waits for its promotion.
raise_to_primary() {
  local pair setting needed
  for pair in max_connections:max_connections max_worker_processes:max_worker_processes \
    max_prepared_transactions:max_prepared_xacts max_locks_per_transaction:max_locks_per_xact; do
    setting=${pair%:*}
    needed=$(control_value "${pair#*:} setting")
    if ((needed > $(postgres -C "$setting" || echo "$needed"))); then
      echo "$setting = $needed" >>"$RUN/raised.conf"
    fi
  done
}

# configure EPOCH TERM SYNCHRONOUS_STANDBY PRIMARY_CONNINFO. One file, so that a session which sees the epoch
# sees the rest.
configure() {
  printf '%s\n' "include 'base.conf'" "include 'raised.conf'" "sampledb.epoch = '$1'" \
    "sampledb.term = '$2'" "synchronous_standby_names = '$3'" "primary_conninfo = '$4'" >"$RUN/server.conf.new"
  mv "$RUN/server.conf.new" "$RUN/server.conf"
  # ALTER SYSTEM would outrank the partner's name.
  : >"$PGDATA/postgresql.auto.conf"
  if running; then kill -HUP "$server"; fi
}

# The kubelet adds group permissions, and a lock file's process id means nothing in a new container.
unlock_data() {
  chmod 0700 "$PGDATA"
  rm -f "$PGDATA/postmaster.pid" "$RUN"/.s.PGSQL.*
}

start_server() {
  unlock_data
  : >"$RUN/raised.conf"
  if [[ -e $PGDATA/standby.signal ]]; then raise_to_primary; fi
  postgres &
  server=$!
  # Until it has written this file, it has no signal handlers either, and a reload would kill it.
  while running && [[ ! -e $PGDATA/postmaster.pid ]]; do pause 0.05; done
}

stop_server() {
  local deadline=$((SECONDS + 25))
  rm -f "$RUN/ready"
  if running; then kill -INT "$server"; fi
  while running; do
    if ((SECONDS > deadline)); then kill -QUIT "$server" || true; fi
    pause 0.1
  done
  server=
}

accepting() { pg_isready --quiet --timeout 2; }
