# Keeps the shim first on the PATH of a bash or zsh, and notes who reads that shell.
# It may run several times in one shell, and under `set -eu`.

# This file takes the place of the user's own BASH_ENV, and so runs that one.
case ${BASH_ENV-} in
'' | */dtool/shims/*)
  if [ -n "${BASH_VERSION-}" ] && [ -n "${DTOOL_BASH_ENV-}" ] && [ "${_dtool_started-}" != $$ ]; then
    _dtool_started=$$
    # bash expands variables and a tilde in this name.
    eval "_dtool_own=\"$DTOOL_BASH_ENV\""
    case $_dtool_own in '~/'*) _dtool_own=$HOME/${_dtool_own#??} ;; esac
    [ ! -r "$_dtool_own" ] || . "$_dtool_own"
  fi
  ;;
*) export DTOOL_BASH_ENV="$BASH_ENV" ;;
esac
_dtool_started=$$

# Claude Code also gives its variables to the user's hooks and MCP servers, which are not the agent.
# A Gemini CLI or a Cursor that one of those starts has an agent of its own.
case ${DTOOL_CLIENT-}/${AI_AGENT-}/${GEMINI_CLI-}${CURSOR_AGENT-} in
claude/*_harness/) return 0 ;;
esac

_dtool_put_shim_first() {
  case ${PATH-} in
  "$_dtool_path"*) ;;
  *) export PATH="$_dtool_path${PATH:+:$PATH}" ;;
  esac
}

_dtool_refuse() {
  echo "dtool: $1 is an alias or a function in this shell, which may go around the user's guard." \
    "Type it as: command $1 ... To repair this, the user removes it from the shell's start-up files." >&2
  return 77
}

# An alias that only adds words to docker still reaches the shim. Any other alias or function is stopped.
_dtool_stop_override() {
  if alias "$1" >/dev/null 2>&1; then
    case $(alias "$1") in
    *"$1='docker "* | *"$1='docker-compose "*) ;;
    *)
      unalias "$1"
      eval "function $1 { _dtool_refuse $1; }"
      ;;
    esac
  fi
  if typeset -f "$1" >/dev/null 2>&1; then
    eval "function $1 { _dtool_refuse $1; }"
  fi
}

_dtool_restore() {
  _dtool_put_shim_first
  export DTOOL_SHELL="$_dtool_mark"
  _dtool_stop_override docker
  _dtool_stop_override docker-compose
  _dtool_checked=$PATH/$DTOOL_SHELL
}

_dtool_put_shim_first
export BASH_ENV="$_dtool_folder/env.sh"

# The rest is for a shell that takes typed lines. A script's output belongs to whoever runs it.
case $-/${BASH_EXECUTION_STRING:+c}${ZSH_EXECUTION_STRING:+c} in
*i*/* | */c*) ;;
*) return 0 ;;
esac

case ${DTOOL_SHELL-} in
'{"pid":'$$,*) ;;
*)
  if [ -x "$_dtool_binary" ]; then
    { DTOOL_SHELL=$(_dtool_run shell --mark $$ <&3) || true; } 3>&1
    export DTOOL_SHELL
  fi
  ;;
esac

# A shell that a script has started keeps the note of the one above it.
case ${DTOOL_SHELL-} in
'' | '{"pid":'$$,*) _dtool_mark=${DTOOL_SHELL-} ;;
*) return 0 ;;
esac
_dtool_restore

# After this file, clients replay the user's PATH, variables, aliases and functions. So a DEBUG trap checks
# them again at each command, in a way that leaves $?, $_ and the statuses of a pipeline alone. It ends after
# 10,000 commands, so that a long loop runs at full speed.
# An interactive shell has other uses for that trap, and runs this file again at each prompt.
_dtool_checks=0
case $-/${ZSH_VERSION:+zsh} in
*i*/*) ;;
*/zsh)
  # zsh traps a whole `a && b` once. So it checks after each line, which includes those of a sourced file.
  unsetopt debug_before_cmd
  _dtool_overrides='${aliases[docker]-}/${aliases[docker-compose]-}/${functions[docker]-}/${functions[docker-compose]-}'
  TRAPDEBUG() {
    {
      if ((++_dtool_checks > 10000)); then
        unfunction TRAPDEBUG
      elif [[ ${PATH-}/${DTOOL_SHELL-} != "$_dtool_checked" || ${(e)_dtool_overrides} != "${_dtool_checked_overrides-}" ]]; then
        _dtool_restore
        _dtool_checked_overrides=${(e)_dtool_overrides}
      fi
    } 2>/dev/null
  }
  ;;
*)
  # Clients start the agent's line with `eval`.
  trap '{
    case $((++_dtool_checks > 10000))/${BASH_COMMAND-} in
    1/*) trap - DEBUG ;;
    0/eval\ * | 0/builtin\ eval\ *) _dtool_restore "$_" ;;
    *) case ${PATH-}/${DTOOL_SHELL-} in "$_dtool_checked") ;; *) _dtool_restore "$_" ;; esac ;;
    esac
  } 2>/dev/null' DEBUG
  ;;
esac
