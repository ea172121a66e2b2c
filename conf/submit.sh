#!/bin/sh
# spark-submit with the settings of cluster.properties. A --conf of your own overrules them.
# They go as flags, since --properties-file would take the place of the cluster's own spark-defaults.conf.
set -eu
settings=$(awk '/^spark\./ { print "--conf", $1 "=" $2 }' "$(dirname "$0")/cluster.properties")
exec spark-submit $settings "$@"
