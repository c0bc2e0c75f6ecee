#!/bin/bash
# keeper.sh keep KIND DIR UID GID: runs a private engine in DIR, prints "ready", and removes every
# trace of it when stdin closes, which the kernel sees to however the test process ends.
set -eu
action=$1 kind=$2 dir=$3 uid=$4 gid=$5
name=${dir##*/}

# Prints "MOUNT GROUP" for each hierarchy. On v1 the group is nested in the caller's own.
groups() {
  local controllers current mount
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    echo "/sys/fs/cgroup /sys/fs/cgroup/$name"
    return
  fi
  while IFS=: read -r _ controllers current; do
    controllers=${controllers#name=}
    mount=/sys/fs/cgroup/${controllers:-unified}
    if [ -e "$mount/cgroup.procs" ]; then echo "$mount $mount${current%/}/$name"; fi
  done </proc/self/cgroup
}

make_groups() {
  groups >"$dir/groups"
  while read -r _ group; do
    mkdir "$group"
    if [ -e "$group/cpuset.cpus" ] && [ -e "$group/tasks" ]; then
      cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
      cat "$group/../cpuset.mems" >"$group/cpuset.mems"
    fi
  done <"$dir/groups"
}

# Everything that the engine started is in its groups, and nothing else is.
remove_groups() {
  while read -r _ group; do
    for _ in $(seq 300); do
      [ -d "$group" ] || break
      find "$group" -name cgroup.procs -exec cat {} + | while read -r pid; do kill -KILL "$pid"; done
      find "$group" -depth -type d -exec rmdir {} + || sleep 0.1
    done
  done <"$dir/groups"
}

as_user() {
  if [ "$(id -u)" = "$uid" ]; then "$@"; else setpriv --reuid "$uid" --regid "$gid" --clear-groups "$@"; fi
}

clean_up() {
  set +e
  if [ -e "$dir/groups" ]; then
    remove_groups
  else
    as_user "$dir/bin/podman" rm --all --force --time 0
    pause=$(cat "$dir/own/tmp/pause.pid" "$dir/own/xdg/libpod/tmp/pause.pid" | head -n 1)
    as_user "$dir/bin/podman" unshare sh -c "umount $dir/own/root/overlay; rm -rf $dir/own/root"
    kill -KILL "$pause"
  fi
  rm -rf "$dir"
}

# Runs in new network, mount and cgroup namespaces, and holds them.
inside() {
  while read -r mount group; do mount --bind "$group" "$mount"; done <"$dir/groups"
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # On v2 a group with children holds no process.
    mkdir /sys/fs/cgroup/leaf
    echo 0 >/sys/fs/cgroup/leaf/cgroup.procs
  fi
  ip link set lo up
  mount -t tmpfs none /run
  if [ "$kind" = podman ]; then
    for cache in /var/lib/containers /var/lib/cni; do
      mkdir -p "$cache"
      mount -t tmpfs none "$cache"
    done
    echo $$ >"$dir/holder"
    exec sleep infinity
  fi
  # containerd writes to /opt.
  mount -t overlay -o "lowerdir=/opt,upperdir=$dir/opt,workdir=$dir/opt-work" none /opt
  echo $$ >"$dir/holder"
  exec dockerd --config-file "$dir/daemon.json" --data-root "$dir/data" --exec-root "$dir/exec" \
    --pidfile "$dir/pid" --host "unix://$dir/sock" --group "$gid" --iptables=false --ip6tables=false
}

start_namespaces() {
  make_groups
  (
    while read -r _ group; do echo 0 >"$group/cgroup.procs"; done <"$dir/groups"
    exec unshare --net --mount --cgroup --propagation slave bash "$0" inside "$kind" "$dir" "$uid" "$gid"
  ) </dev/null >&2 &
  until [ -s "$dir/holder" ]; do kill -0 $! && sleep 0.02 || exit; done
  cat >"$dir/bin/enter" <<END
#!/bin/sh
while read -r _ group; do
  [ ! -d "\$group/leaf" ] || group=\$group/leaf
  echo 0 >"\$group/cgroup.procs"
done <"$dir/groups"
exec $(command -v nsenter) --target $! --net --mount --cgroup --wd=. "\$@"
END
  chmod 755 "$dir/bin/enter"
}

start_docker() {
  mkdir "$dir/opt" "$dir/opt-work"
  # Later versions keep no key, and refuse the setting.
  case $(dockerd --version) in
    *"version 20."*) echo "{\"deprecated-key-path\": \"$dir/key.json\"}" ;;
    *) echo "{}" ;;
  esac >"$dir/daemon.json"
  start_namespaces
  until [ -S "$dir/sock" ] && docker --host "unix://$dir/sock" version >/dev/null; do
    kill -0 $! && sleep 0.1 || exit
  done
}

start_podman() {
  own=$dir/own enter=
  install -d -o "$uid" -g "$gid" -m 700 "$own" "$own/xdg" "$own/home"
  cat >"$dir/containers.conf" <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[network]
network_config_dir = "$own/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
image_copy_tmp_dir = "$own"
END
  printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$dir/registries.conf"
  if [ "$kind" = podman ]; then
    start_namespaces
    enter=$dir/bin/enter
  fi
  cat >"$dir/bin/podman" <<END
#!/bin/sh
export CONTAINERS_CONF="$dir/containers.conf" CONTAINERS_REGISTRIES_CONF="$dir/registries.conf"
export XDG_RUNTIME_DIR="$own/xdg" HOME="$own/home" TMPDIR="$own"
exec $enter $(command -v podman) --root "$own/root" --runroot "$own/run" --tmpdir "$own/tmp" --storage-driver overlay "\$@"
END
  chmod 755 "$dir/bin/podman"
  as_user "$dir/bin/podman" ps >&2
}

if [ "$action" = inside ]; then inside; fi
exec 2>"$dir/log"
trap 'clean_up >&2' EXIT
trap '' PIPE
umask 022
chmod 755 "$dir"
mkdir "$dir/bin"
# The subshell fails before the trap removes the log.
set +e
(set -e; if [ "$kind" = docker ]; then start_docker; else start_podman; fi)
status=$?
if [ $status != 0 ]; then
  tail -n 20 "$dir/log" | tr '\n' ' '
  exit 1
fi
echo ready
cat >/dev/null
