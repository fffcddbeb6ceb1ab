#!/bin/sh
# Plays the service named by the first argument.
trap 'exit 0' TERM

case $1 in
migrate)
  echo "applied 3 migrations"
  exit 0
  ;;
worker)
  cat /app/worker.log >&2
  exit 1
  ;;
report)
  echo "INFO loading 4200000 rows"
  rows=x
  while true; do rows=$rows$rows; done
  ;;
postgres)
  cat /app/db.log
  dd if=/dev/zero of=/var/lib/postgresql/data/base bs=1M count=12 2>/dev/null
  ;;
redis-server) echo "1:M 31 Dec 2026 09:00:01.001 * Ready to accept connections tcp" ;;
search) echo "INFO index loading" ;;
*) cat "/app/$1.log" ;;
esac

# A trap interrupts `wait`, but not a foreground `sleep`.
while true; do
  sleep 3600 &
  wait
done
