# The program of VS Code's agent terminal. VS Code adds its shell integration only to a program called bash or zsh.
export DTOOL_CLIENT=vscode
export PATH="$_dtool_path:$PATH"
name=${0##*/}
shell=${DTOOL_TERMINAL_SHELL:-$name}
if [ "$name" = zsh ]; then
  case ${ZDOTDIR-} in
  */dtool/shims/*) ;;
  *) export DTOOL_ZDOTDIR="${ZDOTDIR-}" ;;
  esac
  export ZDOTDIR="$_dtool_folder"
  exec "$shell" "$@"
fi
if [ "${1-}" = --init-file ]; then
  export DTOOL_BASHRC="$2"
  shift 2
fi
exec "$shell" --rcfile "$_dtool_folder/bashrc" "$@"
