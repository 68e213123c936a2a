#!/usr/bin/env bash
# Starts a server on a Unix socket in DIRECTORY, and has it compile every query.
# usage: postgres.sh DIRECTORY init|SECONDS    (with 0.0, 20 short sessions instead)
set -euo pipefail
# The server refuses to run as root.
((EUID != 0)) || exec unshare --map-user=1000 --map-group=1000 "$0" "$@"
export PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=$1/data PGHOST=$1 PGUSER=bench PGDATABASE=postgres
if [[ $2 == init ]]; then
    exec initdb --no-sync --username bench
fi
pg_ctl --silent --log log start -o "-c listen_addresses= -k $1 -c jit_above_cost=0 -c fsync=off"
trap 'pg_ctl --silent --mode immediate stop' EXIT
if [[ $2 == 0.0 ]]; then
    rows=20000 length=(--connect --transactions 20)
else
    rows=1000000 length=(--time "$2")
fi
echo "SELECT sum(i * 2) FROM (SELECT generate_series(1, $rows) AS i) AS s" >query.sql
pgbench --no-vacuum --file query.sql "${length[@]}" | awk '/^tps/ { printf "rounds=%d\n", 1000 * $3 }'
