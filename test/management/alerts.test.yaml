rule_files: [../../monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a dead-letter queue, also one that is drained for a moment, raises nothing
    interval: 1m
    input_series:
      - { series: 'leveret_queue_oldest_message_age_seconds{queue="dead"}', values: "0+60x60" }
      - { series: 'rabbitmq_queue_messages_ready{queue="dead"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="dead"}', values: "0x60" }
      - { series: 'leveret_queue_oldest_message_age_seconds{queue="looked-at"}', values: "0+60x60" }
      - { series: 'rabbitmq_queue_messages_ready{queue="looked-at"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="looked-at"}', values: "0x20 1 0x38" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []
  - name: the start of a Celery worker raises nothing
    interval: 1m
    input_series:
      - { series: 'leveret_messages_dropped_total{reason="unroutable"}', values: "0 3x20" }
      - { series: 'leveret_messages_dropped_total{reason="expired"}', values: "0 9x20" }
      - { series: 'leveret_messages_dropped_total{reason="queue_expired"}', values: "0 1x20" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: a paused queue and a stream raise nothing
    interval: 1m
    input_series:
      - { series: 'leveret_queue_oldest_message_age_seconds{queue="paused"}', values: "0+60x60" }
      - { series: 'rabbitmq_queue_messages_ready{queue="paused"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="paused"}', values: "1x60" }
      - { series: 'leveret_queue_paused{queue="paused"}', values: "1x60" }
      - { series: 'leveret_queue_oldest_message_age_seconds{queue="log"}', values: "0+60x60" }
      - { series: 'rabbitmq_queue_messages_ready{queue="log"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="log"}', values: "1x60" }
      - { series: 'leveret_stream_next_offset{queue="log"}', values: "5x60" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []
  - name: slow consumers
    interval: 1m
    input_series:
      - { series: 'leveret_queue_oldest_message_age_seconds{queue="work"}', values: "0+60x60" }
      - { series: 'rabbitmq_queue_messages_ready{queue="work"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="work"}', values: "1x60" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{ labels: '{alertname="LeveretQueueFallsBehind"}', value: 1 }]
  - name: lost consumers
    interval: 1m
    input_series:
      - { series: 'rabbitmq_queue_messages_ready{queue="work"}', values: "5x60" }
      - { series: 'rabbitmq_queue_consumers{queue="work"}', values: "1x30 0x30" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{ labels: '{alertname="LeveretQueueLostItsConsumers"}', value: 1 }]
  - name: a hung consumer
    interval: 1m
    input_series:
      - { series: 'leveret_queue_oldest_unacked_age_seconds{queue="work"}', values: "0+60x30" }
      - { series: 'rabbitmq_queue_messages_acked_total{queue="work"}', values: "7x30" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples: [{ labels: '{alertname="LeveretConsumerHangs"}', value: 1 }]
  - name: a poison message
    interval: 1m
    input_series:
      - { series: 'rabbitmq_queue_messages_redelivered_total{queue="work"}', values: "0+6000x30" }
      - { series: 'rabbitmq_queue_messages_acked_total{queue="work"}', values: "7x30" }
      - { series: 'leveret_queue_messages_parked{queue="other"}', values: "1x30" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          [
            { labels: '{alertname="LeveretMessagesComeBack"}', value: 1 },
            { labels: '{alertname="LeveretMessagesParked"}', value: 1 },
          ]
  - name: drops, a dead link and a full disk
    interval: 1m
    input_series:
      - { series: 'leveret_messages_dropped_total{reason="overflow"}', values: "0x20 4x20" }
      - { series: "leveret_link_up", values: "0x40" }
      - { series: "leveret_alarms_store", values: "1x40" }
      - { series: "rabbitmq_disk_space_available_bytes", values: "100000-1000x40" }
      - { series: "rabbitmq_disk_space_available_limit_bytes", values: "50x40" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          [
            { labels: '{alertname="LeveretDiskFillsUp"}', value: 1 },
            { labels: '{alertname="LeveretLinkDown"}', value: 1 },
            { labels: '{alertname="LeveretMessagesDropped"}', value: 1 },
            { labels: '{alertname="LeveretPublishersBlocked"}', value: 1 },
          ]
