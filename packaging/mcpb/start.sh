#!/bin/sh
# start.sh DIRECTORY...: serves MCP with those roots. A manifest can pass a list, but no flag before each item.
set -eu
dtool=${0%/*}/bin/dtool

# Some versions of Claude Desktop drop the modes as they unpack.
[ -x "$dtool" ] || chmod u+x "$dtool"

# A client may leave the placeholder of an empty setting as it is.
case ${ENGINE_ADDRESS-} in
"" | \$\{*) ;;
*) export DOCKER_HOST="$ENGINE_ADDRESS" ;;
esac

for directory; do
  set -- "$@" "--root=$directory"
  shift
done
exec "$dtool" mcp "$@"
