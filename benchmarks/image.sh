#!/usr/bin/env bash
# Builds the CPU image without a Docker engine, and has it grade a frame on fresh volumes.
# As root, from the checkout: benchmarks/image.sh [BASE_IMAGE]
set -euo pipefail
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
buildah bud --format docker --target cpu --tag sparkgrade:cpu ${1:+--build-arg BASE="$1"} .
container=$(buildah from sparkgrade:cpu)
volumes=$(mktemp -d)
trap 'buildah rm "$container" >/dev/null; rm -r "$volumes"' EXIT

# As Docker does with a fresh volume: it takes the content and the owner of the image's folder.
root=$(buildah mount "$container")
cp -a "$root/data" "$root/secrets" "$volumes"
buildah run --volume "$volumes/data:/data" --volume "$volumes/secrets:/secrets" "$container" -- sh -euc '
    id
    ! /opt/sparkgrade/bin/python -c "import torch" 2>/dev/null || exit 1
    /opt/sparkgrade/bin/python -I /opt/deploy/first_use.py
    export SPARKGRADE_HOST=127.0.0.1 SPARKGRADE_ZMQ=tcp://127.0.0.1:15555 SPARKGRADE_PORT=18000
    sparkgrade serve --model demo-gru &
    service=$!
    trap "kill $service; wait $service" EXIT
    for _ in $(seq 60); do python3 -I /opt/deploy/healthcheck.py && break; sleep 1; done
    sparkgrade simulate frame.npz --alloy ZBG217a --days 1 --frames-per-heat 1 --seed 1
    sparkgrade stream frame.npz --to $SPARKGRADE_ZMQ | grep "ok  *ZBG217a"
    sparkgrade model swap demo-rnn --url http://127.0.0.1:18000
    sparkgrade doctor --model demo-gru
    ls -l /data
'
