# shellcheck shell=bash
# Everything that makes, changes or replaces the data on this member's volume:
#
#   /data/pgdata    the data. It only ever appears whole, by a rename
#   /data/record    the newest record that this member has accepted
#   /data/term      the last term in which this data was the primary's or followed it
#   /data/rewound   present from the start of a rewind until the server streams again

# store FILE TEXT, durably and in one step.
store() {
  { printf '%s\n' "$2" >"$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync /data; } ||
    die "cannot write $1; is the volume full?"
}

has_data() { [[ -e $PGDATA/PG_VERSION ]]; }

data_term() { cat /data/term 2>/dev/null || echo 0; }

check_image() {
  local version
  version=$(postgres --version) ||
    die "the image has no postgres on its PATH; use one laid out as the stock postgres image"
  [[ $version =~ \)\ ([0-9]+) ]] || die "cannot tell the major version from \"$version\""
  if has_data && [[ ${BASH_REMATCH[1]} != "$(<"$PGDATA/PG_VERSION")" ]]; then
    die "the image has PostgreSQL ${BASH_REMATCH[1]}, but the data is from $(<"$PGDATA/PG_VERSION"); revert it"
  fi
}

# Data that another user owns may be unreadable, and must not pass for an empty volume.
check_owner() {
  [[ ! -e $PGDATA || -O $PGDATA ]] ||
    die "the data belongs to user $(stat --format %u "$PGDATA"), but this Pod runs as $EUID;" \
      "set spec.securityContext.runAsUser to the data's"
}

# with_user_name COMMAND...: initdb and the single-user server, which pg_rewind runs too, refuse a user id that has no
# name. A cluster that assigns its own ids gives one such, and the stock image has this library to supply the name.
with_user_name() {
  if grep --quiet "^[^:]*:[^:]*:$EUID:" /etc/passwd; then
    "$@"
  else
    echo "postgres:x:$EUID:${GROUPS[0]}::/nonexistent:/bin/bash" >"$RUN/passwd"
    echo "postgres:x:${GROUPS[0]}:" >"$RUN/group"
    LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$RUN/passwd NSS_WRAPPER_GROUP=$RUN/group "$@"
  fi
}

# Puts /data/incoming in the place of the data.
install_incoming() {
  if [[ -e $PGDATA ]]; then
    rm -rf /data/outgoing
    mv --no-target-directory "$PGDATA" /data/outgoing || die "cannot move the old data aside"
  fi
  mv --no-target-directory /data/incoming "$PGDATA" || die "cannot put the new data in place"
  rm -f /data/rewound
  sync /data
  rm -rf /data/outgoing
}

# A crash between the two renames above leaves two whole copies and no data, and the next clone would delete both.
finish_install() {
  if [[ ! -e $PGDATA && -e /data/outgoing && -e /data/incoming ]]; then install_incoming; fi
}

initialise() {
  log "creating the database"
  rm -rf /data/incoming
  with_user_name initdb --pgdata /data/incoming --username postgres --auth reject --encoding UTF8 --locale C.UTF-8 \
    --data-checksums --no-instructions >/dev/null
  printf '%s\n' "CREATE ROLE app LOGIN" "CREATE DATABASE app OWNER app" |
    with_user_name postgres --single -D /data/incoming -c exit_on_error=on postgres >/dev/null
  echo "include '$RUN/server.conf'" >>/data/incoming/postgresql.conf
  sync /data/incoming/postgresql.conf
  store /data/term 1
  install_incoming
}

# check_same_database PRIMARY: data is only ever overwritten by a later state of itself.
check_same_database() {
  local ours theirs
  has_data || return 0
  # A rewind that was cut short may leave no control file to compare.
  ours=$(control_value "Database system identifier") || [[ -e /data/rewound ]] || return 1
  theirs=$(ask "$1" --command "SELECT system_identifier FROM pg_control_system()") || return 1
  [[ -z $ours || $ours == "$theirs" ]] ||
    die "this volume holds another database than member $1 does, so it is left untouched"
}

# rewind PRIMARY: drops what this member wrote or received after the primary's history parted from it.
rewind() {
  log "rewinding to member $1"
  # pg_rewind takes the timeline from the last checkpoint, which may be from before the promotion.
  ask "$1" --command CHECKPOINT || return 1
  store /data/rewound started
  unlock_data
  with_user_name pg_rewind --target-pgdata "$PGDATA" --source-server "$(address_of "$1")" || return 1
  touch "$PGDATA/standby.signal"
  sync "$PGDATA"
  store /data/rewound finished
}

rewind_was_cut_short() { [[ -e /data/rewound && $(</data/rewound) != finished ]]; }

# data_is_spare PRIMARY TERM: prints t if no acknowledged write depends on this member's data, and f if one may.
# None does if the primary writes alone, since this member is then never promoted, or if another member is the partner
# and has flushed all that the primary had a second ago.
data_is_spare() {
  ask "$1" --set name="$(standby_name "$MEMBER" "$2")" --set term="$2" <<'SQL'
SELECT pg_current_wal_flush_lsn() AS lsn \gset
SELECT pg_sleep(1) \gset
SELECT current_setting('synchronous_standby_names') = ''
       OR EXISTS (SELECT FROM pg_stat_replication
                  WHERE application_name <> :'name' AND sync_state = 'sync' AND flush_lsn >= :'lsn')
WHERE current_setting('sampledb.term') = :'term';
SQL
}

# make_room PRIMARY TERM: deletes the data, after a clone did not fit beside it.
make_room() {
  has_data || die "a copy of member $1 does not fit on this volume; raise spec.storage"
  case $(data_is_spare "$1" "$2") in
    t)
      log "deleting this member's data to make room for a clone"
      mv --no-target-directory "$PGDATA" /data/outgoing || die "cannot move the old data aside"
      sync /data
      rm -rf /data/outgoing
      ;;
    f)
      die "this volume has no room for a clone beside its data, which is kept while no other standby holds every" \
        "acknowledged write; bring another standby back, or raise spec.storage"
      ;;
    *) return 1 ;;
  esac
}

# clone PRIMARY TERM. The old data stays until the copy is whole, unless the volume cannot hold both. Then it makes
# room, and the member's next round clones again.
clone() {
  local errors
  log "cloning member $1"
  rm -rf /data/incoming /data/outgoing
  if ! errors=$(LC_ALL=C pg_basebackup --dbname "$(address_of "$1")" --no-password --pgdata /data/incoming \
    --checkpoint fast --no-manifest 2>&1); then
    log "$errors"
    rm -rf /data/incoming
    [[ $errors == *"No space left on device"* || $errors == *"Disk quota exceeded"* ]] || return 1
    make_room "$1" "$2"
    return
  fi
  touch /data/incoming/standby.signal || return 1
  sync /data/incoming
  install_incoming
  store /data/term "$2"
}
