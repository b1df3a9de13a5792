# shellcheck shell=bash
# Source this from bash. It starts throwaway servers on loopback, installing Debian's packages if they are missing, and
# sets the shell's EXIT trap to stop them. It exports:
#   KERNELBANDITS_TEST_POSTGRES    a PostgreSQL server's URL
#   KERNELBANDITS_TEST_UNSTEADY    the URL of a second one, which tests may stop and start
#   KERNELBANDITS_TEST_PG_CTL      the command that does so, given pg_ctl's arguments
#   KERNELBANDITS_TEST_PGBOUNCER   the URL of PgBouncer in transaction mode, in front of the second

postgres_find() {
    printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1
}

postgres_install() {
    local admin=(env DEBIAN_FRONTEND=noninteractive) missing=()
    [ -x "$(postgres_find)" ] || missing+=(postgresql)
    [ -x /usr/sbin/pgbouncer ] || missing+=(pgbouncer)
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || admin=(sudo "${admin[@]}")
    "${admin[@]}" apt-get update -qq && "${admin[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

postgres_stop() {
    [ ! -f "$postgres_dir/pgbouncer.pid" ] || kill "$(cat "$postgres_dir/pgbouncer.pid")" || true
    for name in steady unsteady; do
        "${postgres_user[@]}" "$postgres_bin/pg_ctl" stop -D "$name" -m immediate >/dev/null 2>&1 || true
    done
    rm -rf "$postgres_dir"
}

# Runs a command that starts a server on $port. A port that is taken makes it fail, and another is tried.
postgres_on_a_free_port() {
    for _ in 1 2 3 4 5; do
        port=$((20000 + RANDOM % 10000))
        "$@" && return
    done
    cat "$postgres_dir"/*.log >&2
    return 1
}

postgres_server() {
    printf "port = %s\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n" "$port" \
        >>"$postgres_dir/$1/postgresql.conf"
    "${postgres_user[@]}" "$postgres_bin/pg_ctl" start -w -D "$1" -l "$1.log" >/dev/null
}

# With two server connections for all clients, whatever one leaves behind is met by another.
postgres_pooler() {
    cat >"$postgres_dir/pgbouncer.ini" <<INI
[databases]
postgres = host=127.0.0.1 port=$1
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
pool_mode = transaction
default_pool_size = 2
server_login_retry = 1
auth_type = scram-sha-256
auth_file = users
logfile = pgbouncer.log
pidfile = pgbouncer.pid
INI
    "${postgres_user[@]}" /usr/sbin/pgbouncer -q -d pgbouncer.ini && sleep 0.5 && [ -f "$postgres_dir/pgbouncer.pid" ]
}

postgres_start() {
    local name password port
    postgres_install || return
    postgres_bin=$(dirname "$(postgres_find)")
    postgres_dir=$(mktemp -d /tmp/kernelbandits-postgres.XXXXXX) || return
    postgres_user=(env --chdir="$postgres_dir")
    trap postgres_stop EXIT

    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    echo "$password" >"$postgres_dir/password"
    echo "\"test\" \"$password\"" >"$postgres_dir/users"
    if [ "$(id -u)" = 0 ]; then # the servers refuse to run as root
        chown -R postgres "$postgres_dir"
        postgres_user+=("$(PATH="$PATH:/usr/sbin:/sbin" command -v runuser)" -u postgres --)
    fi
    for name in steady unsteady; do
        "${postgres_user[@]}" "$postgres_bin/initdb" -D "$name" -U test --pwfile=password --auth=scram-sha-256 \
            -E UTF8 --no-locale --no-sync >/dev/null || return
    done

    postgres_on_a_free_port postgres_server steady || return
    export KERNELBANDITS_TEST_POSTGRES="postgresql://test:$password@127.0.0.1:$port/postgres"
    postgres_on_a_free_port postgres_server unsteady || return
    export KERNELBANDITS_TEST_UNSTEADY="postgresql://test:$password@127.0.0.1:$port/postgres"
    export KERNELBANDITS_TEST_PG_CTL="${postgres_user[*]} $postgres_bin/pg_ctl -w -D unsteady -l unsteady.log"
    postgres_on_a_free_port postgres_pooler "$port" || return
    export KERNELBANDITS_TEST_PGBOUNCER="postgresql://test:$password@127.0.0.1:$port/postgres"
}

postgres_start
