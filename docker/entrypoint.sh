#!/bin/sh
# Runs the container's command. Flags alone, or a command of leveret's own, need no program name before them.
case ${1:-} in
  -*) set -- leveret serve "$@" ;;
  serve | check | check-config | compact | migrate) set -- leveret "$@" ;;
esac
exec "$@"
