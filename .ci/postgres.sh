# shellcheck shell=bash
# Source this from bash. It starts a throwaway PostgreSQL server on loopback, exports its URL as
# KERNELBANDITS_TEST_POSTGRES and sets the shell's EXIT trap to stop it.

postgres_find() {
    printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1
}

postgres_install() {
    local admin=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || admin=(sudo "${admin[@]}")
    "${admin[@]}" apt-get update -qq && "${admin[@]}" apt-get install -y -qq --no-install-recommends postgresql
}

# PostgreSQL refuses to run as root.
postgres_run() (
    cd "$postgres_dir" || exit
    if [ "$(id -u)" = 0 ]; then
        PATH="$PATH:/usr/sbin:/sbin" runuser -u postgres -- "$postgres_bin/$1" "${@:2}"
    else
        "$postgres_bin/$1" "${@:2}"
    fi
)

postgres_stop() {
    postgres_run pg_ctl stop -D data -m immediate >/dev/null 2>&1 || true
    rm -rf "$postgres_dir"
}

postgres_start() {
    local password port
    [ -x "$(postgres_find)" ] || postgres_install || return
    postgres_bin=$(dirname "$(postgres_find)")
    postgres_dir=$(mktemp -d /tmp/kernelbandits-postgres.XXXXXX) || return
    trap postgres_stop EXIT

    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    echo "$password" >"$postgres_dir/password"
    [ "$(id -u)" != 0 ] || chown -R postgres "$postgres_dir"
    postgres_run initdb -D data -U test --pwfile=password --auth=scram-sha-256 -E UTF8 --no-locale --no-sync \
        >/dev/null || return

    # A port that is taken makes the server exit, and another is tried.
    for _ in 1 2 3 4 5; do
        port=$((20000 + RANDOM % 10000))
        if postgres_run pg_ctl start -w -D data -l log \
            -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories=''" >/dev/null; then
            export KERNELBANDITS_TEST_POSTGRES="postgresql://test:$password@127.0.0.1:$port/postgres"
            return
        fi
    done
    cat "$postgres_dir/log" >&2
    return 1
}

postgres_start
