#!/bin/bash
# Hands RECORD to the members, and succeeds only on proof that the primary follows it and that its partner holds
# every write acknowledged so far. Running late or twice is harmless: members ignore records that are not news.

# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

declare -A record=()
parse_record record "${RECORD:?}" || die "the record is damaged: $RECORD"
write_passfile

deliver() {
  ask "$1" --set record="$RECORD" <<<"COPY (SELECT :'record') TO '/run/sampledb/inbox'" 2>/dev/null
}

# holds SQL: whether the primary, configured for this very record, finds the condition true.
holds() {
  local answer
  answer=$(ask "${record[primary]}" --set epoch="${record[epoch]}" --set partner="$partner" --set lsn="${lsn-}" \
    <<<"SELECT NOT pg_is_in_recovery() AND current_setting('sampledb.epoch') = :'epoch' AND $1") || return 1
  [[ $answer == t ]]
}

partner=
if [[ ${record[partner]-} ]]; then partner=$(standby_name "${record[partner]}" "${record[term]}"); fi

members=${record[members]-}
for member in ${members//,/ }; do deliver "$member" & done

# Each sender learns of a reload by itself, and a former partner's releases commits until it has.
until holds "NOT EXISTS (SELECT FROM pg_stat_replication
                         WHERE sync_priority > 0 AND application_name <> :'partner')"; do
  deliver "${record[primary]}" || true
  sleep 0.5
done

if [[ $partner ]]; then
  # Commits start to wait once the checkpointer has reloaded, which it does between checkpoints. Whatever was
  # acknowledged without this partner therefore lies before this position.
  until lsn=$(ask "${record[primary]}" --command CHECKPOINT --command CHECKPOINT \
    --command "SELECT pg_current_wal_flush_lsn()"); do
    sleep 0.5
  done
  until holds "EXISTS (SELECT FROM pg_stat_replication
                       WHERE application_name = :'partner' AND sync_state = 'sync' AND flush_lsn >= :'lsn')"; do
    deliver "${record[partner]}" || true
    sleep 0.5
  done
  # The partner would refuse a promotion until it has noted that it follows this term.
  until [[ $(ask "${record[partner]}" --command "SELECT pg_read_file('/data/term')") == "${record[term]}" ]]; do
    sleep 0.5
  done
fi
log "proven: $RECORD"
