#!/usr/bin/env bash
# Tries the image where no Docker engine runs: carries out the Dockerfile in a fresh Debian root, and runs the result
# in Linux namespaces as compose.yaml and compose.cluster.yaml would. Needs root, debootstrap, micromamba, iproute2
# and PostgreSQL. Usage: docker/try-without-engine.sh WORK_FOLDER
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath -m "${1:?name a work folder}")
base=$work/base
image=$work/image

# What node:N-slim holds: a minimal Debian, and Node.js in /usr/local. It is kept for the next run.
make_base() {
  [[ -x $base/usr/local/bin/node ]] && return
  [[ -x $base/bin/sh ]] || debootstrap --variant=minbase bookworm "$base"
  micromamba create --yes --quiet --prefix "$work/node" --channel conda-forge "nodejs=$1"
  cp -a "$work"/node/{bin,lib} "$base/usr/local/"
}

# enter ROOT FOLDER USER COMMAND...: replaces this process by the command, as the first process of a container.
enter() {
  # shellcheck disable=SC2016 # The inner shell expands its own arguments.
  exec unshare --mount --pid --fork --kill-child sh -ec '
    root=$1 folder=$2 user=$3 && shift 3
    mount -t proc proc "$root/proc"
    [ -z "${VOLUME:-}" ] || mount --bind "$VOLUME" "$root/var/lib/rabbitmq"
    exec chroot --userspec "$user" "$root" env --chdir "$folder" "$@"' sh "$@"
}

# Sets path, folder, user, health_check, entry_point and command, as the last stage has them.
build() {
  local root=$work/build instruction rest words
  rm -rf "$work/build" "$work/context" "$image"
  mkdir -p "$work/context"
  tar -C "$repository" --anchored --exclude-from <(sed 's|^|./|' "$repository/docker/Dockerfile.dockerignore") -c . |
    tar -C "$work/context" -x
  # shellcheck disable=SC2162 # Without -r, read joins the lines that end in a backslash.
  while read -u 3 instruction rest; do
    [[ $instruction == [A-Z]* ]] && echo "== $instruction $rest"
    read -ra words <<<"$rest"
    case $instruction in
      FROM)
        [[ $rest == *' AS build' ]] || root=$image
        make_base "$(grep -oP 'node:\K\d+' <<<"$rest")"
        cp -a "$base" "$root"
        cp /etc/hosts /etc/resolv.conf "$root/etc/"
        path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin folder=/ user=0:0
        ;;
      WORKDIR) folder=$rest && mkdir -p "$root$folder" ;;
      COPY) copy "$root" "${words[@]}" ;;
      RUN) run_step "$root" "$rest" ;;
      ENV) path=$(PATH=$path /bin/sh -c "echo ${rest#PATH=}") ;;
      USER) user=$rest ;;
      HEALTHCHECK) mapfile -t health_check < <(json_words "${rest#*CMD }") ;;
      ENTRYPOINT) mapfile -t entry_point < <(json_words "$rest") ;;
      CMD) mapfile -t command < <(json_words "$rest") ;;
      VOLUME | EXPOSE | '' | '#'*) ;;
      *) echo "this script does not know the instruction $instruction" >&2 && exit 1 ;;
    esac
  done 3<"$repository/docker/Dockerfile"
}

# npm is given this machine's registry and authorities, for networks that have their own.
run_step() (
  cp /etc/ssl/certs/ca-certificates.crt "$1/tmp/"
  enter "$1" "$folder" "$user" env -i PATH="$path" HOME=/root npm_config_registry="$(npm config get registry)" \
    NODE_EXTRA_CA_CERTS=/tmp/ca-certificates.crt sh -c "$2"
)

json_words() { grep -oP '"\K[^",]+(?="[],])' <<<"$1"; }

# copy ROOT [--from=build] SOURCE... TARGET. As in Docker, a folder's contents are copied, and belong to root.
copy() {
  local root=$1 from=$work/context target=${*: -1} source
  shift
  [[ $1 == --from=build ]] && from=$work/build && shift
  [[ $target == /* ]] || target=$folder/$target
  for source in "${@:1:$#-1}"; do
    mkdir -p "$root$target"
    [[ -d $from/$source ]] && source+=/.
    cp -a --no-preserve=ownership "$from/$source" "$root$target"
  done
}

# inside NAME COMMAND...: runs a command with that container's host name, address, volume and variables.
inside() {
  local name=$1
  shift
  export -f enter
  # shellcheck disable=SC2016
  VOLUME=$work/volumes/$name exec ip netns exec "$name" unshare --uts bash -c 'hostname "$0" && enter "$@"' "$name" \
    "$image" "$folder" "$user" env -i PATH="$path" HOME=/var/lib/rabbitmq "${variables[@]}" "$@"
}

# Gives a host its address on a bridge, and a new volume, which starts as a copy of the image's folder.
add_host() {
  local address=10.0.0.$((++hosts))
  ip netns add "$1"
  ip link add "to-$1" master bridge up type veth peer name eth0 netns "$1"
  printf '%s\n' 'link set lo up' 'link set eth0 up' "address add $address/24 dev eth0" | ip -netns "$1" -batch -
  echo "$address $1" >>"$image/etc/hosts"
  cp -a "$image/var/lib/rabbitmq" "$work/volumes/$1"
}

start() {
  inside "$1" "${entry_point[@]}" "${command[@]}" >>"$work/$1.log" 2>&1 &
  containers[$1]=$!
}

# stop NAME SIGNAL: signals the container's first process, and gives its exit code.
stop() {
  kill "-$2" "$(pgrep --parent "${containers[$1]}")"
  wait "${containers[$1]}"
}

smoke_test() {
  (inside "$1" sh -s "$2") <"$repository/docker/smoke-test.sh"
  (inside "$1" "${health_check[@]}")
}

try_one_node() {
  variables=()
  add_host leveret
  start leveret
  smoke_test leveret fill
  stop leveret TERM
  if (inside leveret "${health_check[@]}"); then echo 'a stopped broker counts as healthy' >&2 && exit 1; fi
  start leveret
  smoke_test leveret verify
}

try_cluster() {
  local postgres node
  postgres=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1)
  variables=("LEVERET_STORE=$(grep -oP 'LEVERET_STORE: \K.*' "$repository/docker/compose.cluster.yaml")")
  for node in postgres node1 node2 node3; do add_host $node; done
  install -d -o postgres /run/database
  as_postgres() { ip netns exec postgres setpriv --reuid postgres env --chdir / "$postgres/$1" "${@:2}"; }
  as_postgres initdb --pgdata /run/database/data --username leveret --auth trust >/dev/null
  echo 'host all all 10.0.0.0/24 trust' >>/run/database/data/pg_hba.conf
  as_postgres pg_ctl start --pgdata /run/database/data --log /run/database/log --options "-h '*' -k /run/database"
  as_postgres createdb --host /run/database --username leveret leveret
  for node in node1 node2 node3; do start $node; done
  (inside node1 rabbitmqctl await_online_nodes 3 --timeout 120)
  smoke_test node1 fill
  (inside node1 rabbitmqctl move_vhost smoke leveret@node1)
  stop node1 KILL || true
  smoke_test node2 verify
}

# All runs in namespaces of its own, so no mount, address or process outlives the script.
if [[ $$ != 1 ]]; then exec unshare --mount --pid --fork --mount-proc --kill-child "$0" "$work"; fi
if [[ -z ${BUILT:-} ]]; then
  build
  BUILT=$(declare -p path folder user health_check entry_point command) exec unshare --net "$0" "$work"
fi
eval "$BUILT"
declare -A containers
hosts=0
mount -t tmpfs tmpfs /run
rm -rf "$work/volumes" "$work"/*.log
mkdir "$work/volumes"
printf '127.0.0.1 localhost\n' >"$image/etc/hosts"
ip link add bridge up type bridge
try_one_node
try_cluster
echo 'The image works, alone and as a cluster.'
