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

# Puts /data/incoming in the place of the data.
install_incoming() {
  rm -rf /data/outgoing
  if [[ -e $PGDATA ]]; then mv "$PGDATA" /data/outgoing; fi
  mv --no-target-directory /data/incoming "$PGDATA" || die "cannot put the new data in place"
  rm -f /data/rewound
  sync /data
  rm -rf /data/outgoing
}

initialise() {
  log "creating the database"
  rm -rf /data/incoming
  initdb --pgdata /data/incoming --username postgres --auth reject --encoding UTF8 --locale C.UTF-8 \
    --data-checksums --no-instructions >/dev/null
  printf '%s\n' "CREATE ROLE app LOGIN" "CREATE DATABASE app OWNER app" |
    postgres --single -D /data/incoming -c exit_on_error=on postgres >/dev/null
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
  pg_rewind --target-pgdata "$PGDATA" --source-server "$(address_of "$1")" || return 1
  touch "$PGDATA/standby.signal"
  sync "$PGDATA"
  store /data/rewound finished
}

rewind_was_cut_short() { [[ -e /data/rewound && $(</data/rewound) != finished ]]; }

# clone PRIMARY TERM. The old data stays until the copy is whole, unless the volume cannot hold both.
clone() {
  local free used
  log "cloning member $1"
  rm -rf /data/incoming /data/outgoing
  if has_data; then
    free=$(df --block-size=1K --output=avail /data | tail -n 1)
    used=$(du --summarize --block-size=1K "$PGDATA" | cut -f 1)
    if ((free < used * 3 / 2)); then
      mv "$PGDATA" /data/outgoing
      sync /data
      rm -rf /data/outgoing
    fi
  fi
  pg_basebackup --dbname "$(address_of "$1")" --no-password --pgdata /data/incoming --checkpoint fast --no-manifest ||
    return 1
  touch /data/incoming/standby.signal
  sync /data/incoming
  install_incoming
  store /data/term "$2"
}
