# This follows the shim on the PATH. It runs when the shim's link leads nowhere, in place of the real docker.
echo "dtool: ${0##*/} was not run, since its guard is gone: there is no $_dtool_binary." \
  "To repair this, the user installs dtool, runs dtool setup, and restarts the client." >&2
exit 77
