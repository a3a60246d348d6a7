# Points Leveret at the paths of RabbitMQ's image. Each command reads this for itself, since `docker exec` and
# health checks inherit nothing from the entry point. RABBITMQ_SYS_PREFIX stands before /etc and /var.
rabbitmq_etc=${RABBITMQ_SYS_PREFIX:-}/etc/rabbitmq
rabbitmq_home=${RABBITMQ_SYS_PREFIX:-}/var/lib/rabbitmq
rabbitmq_data=${RABBITMQ_MNESIA_BASE:-$rabbitmq_home/mnesia}

# The data goes to a folder `leveret` in here, unless a variable names another place. Some compose files mount only
# RabbitMQ's inner folder, and the data has to lie on whichever is the volume.
if mountpoint -q "$rabbitmq_home/mnesia"; then
  export LEVERET_VOLUME="$rabbitmq_home/mnesia"
else
  export LEVERET_VOLUME="$rabbitmq_home"
fi
# A volume may also be mounted at the folder of one RabbitMQ node.
for node_folder in "$rabbitmq_home"/mnesia/*@*; do
  if [ -z "${RABBITMQ_MNESIA_DIR:-}${RABBITMQ_MNESIA_BASE:-}" ] && mountpoint -q "$node_folder"; then
    export RABBITMQ_MNESIA_DIR="$node_folder"
  fi
done

# name_place VARIABLE NAME: points the variable at that file of /etc/rabbitmq, unless it is set here or in
# rabbitmq-env.conf. name_file does so only if the file exists.
name_place() {
  [ -z "$(printenv "$1")" ] || return 0
  grep -Eqs "^\s*(export\s+)?(RABBITMQ_)?${1#RABBITMQ_}=" "${RABBITMQ_CONF_ENV_FILE:-}" || export "$1=$rabbitmq_etc/$2"
}
name_file() {
  [ ! -e "$rabbitmq_etc/$2" ] || name_place "$@"
}
name_file RABBITMQ_CONF_ENV_FILE rabbitmq-env.conf
name_file RABBITMQ_CONFIG_FILE rabbitmq.conf
name_file RABBITMQ_CONFIG_FILE rabbitmq.config
name_file RABBITMQ_CONFIG_FILES conf.d
name_file RABBITMQ_ADVANCED_CONFIG_FILE advanced.config
name_file RABBITMQ_ENABLED_PLUGINS_FILE enabled_plugins
