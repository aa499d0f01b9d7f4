#!/bin/sh
# The start of each script that stands in for a program on a proof's PATH. The rest is given:
#   $program       the name that it was called by
#   $helpers       the folder of our own scripts
#   $PATH          without the wrappers, so that "$program" is the real one
#   $wrapped_path  PATH as it was
# shellcheck disable=SC2034
helpers=@HELPERS@
program=${0##*/}
wrapped_path=$PATH
rest=$PATH:
folders=
while [ -n "$rest" ]; do
  [ "${rest%%:*}" = "$helpers/bin" ] || folders=${folders:+$folders:}${rest%%:*}
  rest=${rest#*:}
done
PATH=$folders

