#!/bin/sh
# The image's `sparkgrade`. It reads the generated tokens, so that `docker compose exec` has them too.
set -eu
if [ -e /secrets/service/token ]; then
    SPARKGRADE_TOKEN=$(cat /secrets/service/token)
    SPARKGRADE_ADMIN_TOKEN=$(cat /secrets/service/admin_token)
    export SPARKGRADE_TOKEN SPARKGRADE_ADMIN_TOKEN
fi
exec /opt/sparkgrade/bin/sparkgrade "$@"
