#!/usr/bin/env bash
# Makes pause, busybox, nginx and postgres from this machine's files, and pushes them under their names on Docker Hub.
#
#   images.sh REGISTRY
set -euo pipefail

readonly registry=$1 cache=$NODE_STATE/layers postgres=/usr/lib/postgresql/15
readonly path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Each fill_ function works in the image's root folder.
copy() { cp --recursive --dereference --parents --no-clobber "$@" .; }

copy_libraries_of() {
  local libraries
  mapfile -t libraries < <(ldd "$@" 2>/dev/null | grep -v ':$' | grep -o '/[^ ]*' | sort -u)
  ((${#libraries[@]} == 0)) || copy "${libraries[@]}"
}

fill_busybox() {
  local applet
  mkdir bin etc www
  echo 'Welcome to nginx! (played by busybox)' >www/index.html
  cp /bin/busybox bin/
  for applet in $(bin/busybox --list); do [[ -e bin/$applet ]] || ln -s busybox "bin/$applet"; done
}

# Only programs that the stock image has too.
fill_postgres() {
  local programs
  programs=(/usr/bin/{bash,cat,chmod,cut,date,df,dirname,du,env,find,grep,head,locale,ls,mkdir,mkfifo,mktemp,mv,rm}
    /usr/bin/{sed,sleep,stat,sync,tail,timeout,touch})
  copy "${programs[@]}" "$postgres/bin" /usr/share/postgresql/15 /usr/lib/locale/C.utf8
  cp --archive --parents /usr/share/zoneinfo .
  mkdir "./$postgres/lib" etc
  find "$postgres/lib" -maxdepth 1 -name '*.so' ! -name 'llvmjit*' -exec cp {} "./$postgres/lib" \;
  copy_libraries_of "${programs[@]}" "$postgres"/bin/* "./$postgres"/lib/*
  ln -s usr/bin bin
  ln -s bash usr/bin/sh
  printf '%s\n' root:x:0:0::/root:/bin/bash postgres:x:999:999::/var/lib/postgresql:/bin/bash >etc/passwd
  printf '%s\n' root:x:0: postgres:x:999: >etc/group
}

# layer NAME SOURCE: prints the layer's path. It is made anew when SOURCE or this script has changed.
layer() (
  stamp=$(stat --dereference --format '%n %s %Y' "$2" "$0" | sha256sum | cut -c 1-12)
  file=$cache/$1-$stamp.tar.gz
  if [[ ! -e $file ]]; then
    rm -rf "${cache:?}/$1"*
    mkdir -p "$cache/$1"
    cd "$cache/$1"
    mkdir -m 1777 tmp
    "fill_$1" >&2
    tar --create --owner 0 --group 0 --mode a+rX . | gzip --fast >"$file.new"
    mv "$file.new" "$file"
    rm -rf "${cache:?}/$1"
  fi
  echo "$file"
)

# push LAYER REFERENCE CRANE_MUTATE_ARGUMENT...
push() {
  crane append --oci-empty-base --new_layer "$1" --new_tag "$2"
  crane mutate "$2" --set-platform "linux/$(dpkg --print-architecture)" "${@:3}"
}

shopt -s inherit_errexit
file=$(layer busybox /bin/busybox)
push "$file" "$registry/library/pause:1" --entrypoint /bin/sleep,2147483647
push "$file" "$registry/library/busybox:latest" --env "PATH=$path" --cmd sh
push "$file" "$registry/nginxinc/nginx-unprivileged:1.29-alpine" --user 101 --entrypoint /bin/httpd,-f,-p,8080,-h,/www
file=$(layer postgres "$postgres/bin/postgres")
push "$file" "$registry/library/postgres:15" --env "PATH=$path:$postgres/bin" --env PG_MAJOR=15 \
  --env PGDATA=/var/lib/postgresql/data --env LANG=C.UTF-8 --cmd postgres
crane mutate "$registry/library/postgres:15" --label variant=bookworm --tag "$registry/library/postgres:15-bookworm"
