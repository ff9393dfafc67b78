#!/usr/bin/env bash
# The first process of the one-node cluster. ../run starts it in new network, mount, process and host-name namespaces.
set -euo pipefail
(($$ == 1)) || { echo "start this through tests/node/run" >&2 && exit 2; }

here=$(dirname "$0")
readonly node=10.200.0.1 volumes=100
cd "$NODE_STATE/run"
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
export KUBECONFIG=$PWD/kubeconfig

start() { "$@" >"$NODE_STATE/logs/$1.log" 2>&1 & }

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "gave up on: $*; see $NODE_STATE/logs" >&2 && exit 1; }
    sleep 0.5
  done
}

isolate() {
  local folder setting
  hostname node
  for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
  # The kubelet insists on values of its own for these, which belong to the whole machine.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$setting" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/$setting"
  done
  mount --make-rshared /
  # The bridge has no link to the outside, so nothing leaves this namespace.
  ip link set lo up
  ip link add pods address 02:00:00:00:00:01 type bridge
  ip address add "$node/24" dev pods
  ip link set pods up
  ip route add 10.201.0.0/24 dev pods
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl genrsa -out accounts.key 2048
  mkdir /run/etcd
  start etcd --data-dir /run/etcd
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$PWD/certificates" \
    --advertise-address "$node" --bind-address "$node" --service-cluster-ip-range 10.201.0.0/24 \
    --token-auth-file tokens.csv --authorization-mode RBAC --kubelet-preferred-address-types InternalIP \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
  await test -s certificates/apiserver.crt
  kubectl config set-cluster node --server "https://$node:6443" --certificate-authority certificates/apiserver.crt
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context node --cluster node --user admin
  kubectl config use-context node
  await kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file certificates/apiserver.crt \
    --flex-volume-plugin-dir /run/flex --pvclaimbinder-sync-period 2s
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
}

start_node() {
  mkdir -p /run/cni /run/registries/{docker.io,"$node:5000"} registry
  cp "$here/network.conflist" /run/cni/
  # The registry stands in for Docker Hub too, so the plugins' default images need no other name.
  printf 'server = "%s"\n[host."%s"]\n' "http://$node:5000"{,} |
    tee /run/registries/{docker.io,"$node:5000"}/hosts.toml
  start crane registry serve --address "$node:5000" --disk registry
  start containerd --config "$here/containerd.toml"
  await crane catalog "$node:5000"
  "$here/images.sh" "$node:5000"
  start kubelet --kubeconfig kubeconfig --config "$here/kubelet.yaml" --node-ip "$node"
  start kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.200.0.0/24 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  start coredns -conf "$here/Corefile"
}

# Folders on the machine's disk, so that fsync costs what it does. No claim outgrows them, so any may grow.
provide_volumes() {
  local number
  kubectl apply --filename "$here/storage-class.yaml"
  for ((number = 0; number < volumes; number++)); do
    mkdir -p "volumes/$number"
    sed "s|NUMBER|$number|; s|FOLDER|$PWD/volumes/$number|" "$here/volume.yaml"
  done | kubectl create --filename -
}

isolate
start_control_plane
start_node
provide_volumes
await kubectl wait node/node --for condition=Ready
await kubectl get serviceaccount default
touch ready
wait
