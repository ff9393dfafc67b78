#!/bin/bash
# A member's main process. It decides nothing: it keeps PostgreSQL in the role that the newest record gives it.
# ID is the database's, MEMBER the member's number, and PARAMETERS the spec's settings.

# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"
source "${0%/*}/server.sh"
source "${0%/*}/volume.sh"

# Seconds that a standby may fail to stream from a working primary before its data is mended. One that is still
# starting may be replaying a long log.
readonly STUCK_AFTER=4 STUCK_STARTING_AFTER=300
readonly CHECK_EVERY=5

declare -A record=() offered=()
applied=      # the epoch that the server is configured for
passwords=    # as last read from the Secrets
roles_set=    # whether the roles have those passwords
next_check=0
stuck_since=
replayed=
stopping=

# Takes a record if it is newer than any that this volume has seen. It is stored before it is acted on, so no
# restart and no late message can take a member back.
offer() {
  parse_record offered "$1" && [[ ${offered[id]} == "$ID" ]] || return 0
  if ((${#record[@]})); then
    ((offered[epoch] > record[epoch] && offered[term] >= record[term])) || return 0
    ((offered[term] > record[term] || offered[primary] == record[primary])) || return 0
  fi
  store /data/record "$1"
  parse_record record "$1"
  next_check=0
  stuck_since=
  log "record: $1"
}

# A line without its end is still being written.
offer_file() {
  local line
  if [[ -e $1 ]] && read -r line <"$1"; then offer "$line"; fi
}

# The kubelet takes a minute to refresh a ConfigMap, and an order cannot reach a server that is down.
ask_peers() {
  local peer members=${record[members]-}
  for peer in ${members//,/ }; do
    if [[ $peer != "$MEMBER" ]]; then
      offer "$(ask "$peer" --command "SELECT pg_read_file('/data/record')" 2>/dev/null)"
    fi
  done
}

read_passwords() {
  local app system
  IFS= read -rd '' app <"$SECRETS/app" || true
  IFS= read -rd '' system <"$SECRETS/system" || true
  if [[ $passwords != "$app $system" ]]; then
    passwords="$app $system"
    roles_set=
    write_passfile
  fi
}

set_role_passwords() {
  sql <<SQL
SET synchronous_commit = local;
SET log_statement = none;
SET log_min_duration_statement = -1;
SET log_min_error_statement = panic;
\set app \`cat $SECRETS/app\`
\set system \`cat $SECRETS/system\`
ALTER ROLE postgres PASSWORD :'system';
ALTER ROLE app PASSWORD :'app';
SQL
}

mark_ready() { [[ -e $RUN/ready ]] || : >"$RUN/ready"; }

configure_primary() {
  local partner=
  if [[ ${record[partner]-} ]]; then partner=$(standby_name "${record[partner]}" "${record[term]}"); fi
  configure "${record[epoch]}" "${record[term]}" "$partner" ""
  applied=${record[epoch]}
}

# Nobody has the name "nobody", so a standby that is promoted by hand acknowledges nothing.
configure_standby() {
  configure "${record[epoch]}" "${record[term]}" nobody \
    "$(address_of "${record[primary]}") user=postgres application_name=$(standby_name "$MEMBER" "${record[term]}")"
  applied=${record[epoch]}
}

check_fit_to_lead() {
  if ! has_data && [[ ${record[stage]-} == new ]]; then initialise; fi
  has_data || die "this member is the primary, but its volume is empty; an empty database is never made in its place"
  if rewind_was_cut_short || (($(data_term) < record[term] - 1)); then
    die "this member is the primary, but its data may lack acknowledged writes, so it does not start"
  fi
}

promote() {
  log "taking over as the primary of term ${record[term]}"
  [[ $(sql --command "SELECT pg_promote(wait_seconds => 5)") == t ]] || return 0
  # Only a restart lowers the settings that the old primary held up.
  if [[ -s $RUN/raised.conf ]]; then stop_server; fi
}

lead() {
  if [[ $applied != "${record[epoch]}" ]]; then
    check_fit_to_lead
    store /data/term "${record[term]}"
    configure_primary
  fi
  if [[ -z $server ]]; then start_server; fi
  running || exit 1
  if [[ -e $PGDATA/standby.signal ]]; then
    if accepting; then promote; fi
  elif [[ -z $roles_set ]]; then
    if accepting && set_role_passwords; then roles_set=1; fi
  else
    mark_ready
  fi
}

# Prints how the primary sees this standby: streaming, catchup or absent. Prints nothing unless the member that the
# record names is up as the primary of the record's term.
link_state() {
  ask "${record[primary]}" --set name="$(standby_name "$MEMBER" "${record[term]}")" --set term="${record[term]}" \
    2>/dev/null <<'SQL' || true
SELECT coalesce((SELECT max(state) FROM pg_stat_replication
                 WHERE application_name = :'name' AND state IN ('streaming', 'catchup')), 'absent')
WHERE NOT pg_is_in_recovery() AND current_setting('sampledb.term') = :'term';
SQL
}

# Makes the data fit to follow the primary: by a rewind if a change of primary explains the trouble, else, or if
# that fails or did not help, by a clone.
mend() {
  stop_server
  stuck_since=
  applied=
  if [[ -z $(link_state) ]]; then
    ask_peers
    pause 0.5
    return
  fi
  check_same_database "${record[primary]}" || return 0
  if has_data && [[ ! -e /data/rewound ]] && (($(data_term) < record[term])); then
    configure_standby
    applied=
    if rewind "${record[primary]}"; then return; fi
  fi
  clone "${record[primary]}" "${record[term]}" || pause 5
}

notice_no_link() {
  local position limit=$STUCK_AFTER
  position=$(sql --command "SELECT pg_last_wal_replay_lsn()" 2>/dev/null) || limit=$STUCK_STARTING_AFTER
  if [[ -z $stuck_since || $position != "$replayed" ]]; then
    stuck_since=$SECONDS
    replayed=$position
  elif ((SECONDS - stuck_since > limit)); then
    log "cannot stream from member ${record[primary]}"
    mend
  fi
}

check_link() {
  next_check=$((SECONDS + 1))
  case $(link_state) in
    streaming)
      stuck_since=
      next_check=$((SECONDS + CHECK_EVERY))
      if (($(data_term) != record[term])); then store /data/term "${record[term]}"; fi
      if [[ -e /data/rewound ]]; then rm /data/rewound; fi
      mark_ready
      ;;
    catchup) stuck_since= ;;
    absent) notice_no_link ;;
    *)
      stuck_since=
      # With the primary away, this member can still serve reads, and take over if it is the partner.
      if (($(data_term) == record[term])); then mark_ready; fi
      ask_peers
      ;;
  esac
}

follow() {
  # Data without this file was a primary's, and may go on past the point where its successor took over.
  if ! has_data || [[ ! -e $PGDATA/standby.signal ]] || rewind_was_cut_short; then
    mend
    return
  fi
  if [[ $applied != "${record[epoch]}" ]]; then configure_standby; fi
  if [[ -z $server ]]; then start_server; fi
  if ! running; then
    (($(data_term) < record[term])) || exit 1
    mend
  elif ((SECONDS >= next_check)); then
    check_link
  fi
}

main() {
  trap 'stopping=1' INT TERM
  trap stop_server EXIT
  rm -f "$RUN/ready"
  if [[ -e /data/record ]]; then
    parse_record record "$(</data/record)" || die "/data/record is damaged"
    [[ ${record[id]} == "$ID" ]] || die "this volume belongs to another SampleDB, so it is left untouched"
  fi
  finish_install
  check_owner
  check_image
  write_base_settings
  until [[ $stopping ]]; do
    read_passwords
    offer_file /sampledb/record/record
    offer_file "$RUN/inbox"
    if ((${#record[@]} == 0)); then
      :
    elif [[ ${record[primary]} == "$MEMBER" ]]; then
      lead
    else
      follow
    fi
    pause 0.5
  done
}

main
