# Copilot runs this file with stderr sent to /dev/null. Meanwhile bash holds the real one as descriptor 10.
export DTOOL_CLIENT=copilot
if [ -e /dev/fd/10 ]; then
  . "$_dtool_folder/env.sh" 2>&10
else
  . "$_dtool_folder/env.sh"
fi
