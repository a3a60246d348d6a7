#!/bin/sh
# Runs inside a container of the image, whose broker is starting: `fill` sets a vhost up and leaves a message, and
# `verify` expects that message, after a restart or on another node of the cluster.
set -eux

rabbitmqctl await_startup --timeout 120
[ "$(id -u):$(id -g)" = 999:999 ]
rabbitmq-diagnostics -q check_port_connectivity

case $1 in
  fill)
    rabbitmq-plugins enable rabbitmq_stomp
    rabbitmq-plugins list -E -m | grep -x rabbitmq_stomp
    rabbitmq-diagnostics -q check_port_listener 61613
    rabbitmqadmin -u guest -p guest declare vhost name=smoke
    rabbitmqadmin -u guest -p guest --vhost smoke queues declare --name orders
    rabbitmqadmin -u guest -p guest -V smoke publish routing_key=orders payload=kept properties='{"delivery_mode":2}'
    node -e 'Promise.all(["15672/", "15692/metrics"].map(async (place) => {
      if (!(await fetch("http://127.0.0.1:" + place)).ok) throw new Error(place);
    }))'
    ;;
  verify)
    # In a cluster, the vhost may still be on its way to another node.
    for _ in $(seq 60); do rabbitmq-diagnostics -q check_virtual_hosts && break; sleep 1; done
    rabbitmqadmin -V smoke -f tsv get queue=orders | grep kept
    ;;
  *) exit 64 ;;
esac
