# Points Leveret at the paths of RabbitMQ's image. Each command reads this for itself, since `docker exec` and
# health checks inherit nothing from the entry point. RABBITMQ_SYS_PREFIX stands before /etc and /var.
rabbitmq_etc=${RABBITMQ_SYS_PREFIX:-}/etc/rabbitmq
rabbitmq_home=${RABBITMQ_SYS_PREFIX:-}/var/lib/rabbitmq
rabbitmq_data=${RABBITMQ_MNESIA_BASE:-$rabbitmq_home/mnesia}

if [ -z "${LEVERET_DATA_DIR:-}" ]; then
  # Some compose files mount only RabbitMQ's inner folder. The data has to lie on whichever is the volume.
  if [ -n "${RABBITMQ_MNESIA_BASE:-}" ] || mountpoint -q "$rabbitmq_data"; then
    export LEVERET_DATA_DIR="$rabbitmq_data/leveret"
  else
    export LEVERET_DATA_DIR="$rabbitmq_home/leveret"
  fi
fi

if [ -z "${RABBITMQ_CONFIG_FILE:-}" ] && [ -f "$rabbitmq_etc/rabbitmq.conf" ]; then
  export RABBITMQ_CONFIG_FILE="$rabbitmq_etc/rabbitmq.conf"
fi
if [ -z "${RABBITMQ_CONFIG_FILES:-}" ] && [ -d "$rabbitmq_etc/conf.d" ]; then
  export RABBITMQ_CONFIG_FILES="$rabbitmq_etc/conf.d"
fi
