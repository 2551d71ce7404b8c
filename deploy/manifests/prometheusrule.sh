#!/bin/sh
# Prints alerts.yml as a PrometheusRule, with the release label of podmonitor.yaml:
#   sh prometheusrule.sh | kubectl apply -f -
set -eu
cd "$(dirname "$0")"

cat <<END
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: flapx
  labels:
$(sed -n 's/^ *release:/    release:/p' podmonitor.yaml)
spec:
END
sed 's/^./  &/' alerts.yml
