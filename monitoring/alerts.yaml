# Prometheus rules for Leveret. docs/monitoring.md says why some things raise no alert.
groups:
  - name: leveret
    rules:
      - alert: LeveretPublishersBlocked
        expr: |
          rabbitmq_alarms_memory_used_watermark == 1 or rabbitmq_alarms_free_disk_space_watermark == 1
          or leveret_alarms_store == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Publishers are blocked, because memory or disk is low or the store cannot be written

      - alert: LeveretDiskFillsUp
        expr: predict_linear(rabbitmq_disk_space_available_bytes[30m], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: At this rate the disk alarm comes within four hours

      # A queue without consumers, such as a dead-letter queue, is meant to keep its messages.
      - alert: LeveretQueueFallsBehind
        expr: |
          leveret_queue_oldest_message_age_seconds > 300
          and rabbitmq_queue_consumers > 0
          unless leveret_queue_paused == 1
          unless leveret_stream_next_offset
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The consumers of {{ $labels.queue }} are more than five minutes behind

      - alert: LeveretQueueLostItsConsumers
        expr: |
          rabbitmq_queue_messages_ready > 0
          and rabbitmq_queue_consumers == 0
          and avg_over_time(rabbitmq_queue_consumers[2h]) > 0.25
          unless leveret_queue_paused == 1
          unless leveret_stream_next_offset
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Messages wait in {{ $labels.queue }}, and its consumers are gone

      - alert: LeveretConsumerHangs
        expr: leveret_queue_oldest_unacked_age_seconds > 900 and increase(rabbitmq_queue_messages_acked_total[15m]) == 0
        labels: { severity: warning }
        annotations:
          summary: A consumer of {{ $labels.queue }} has held a message for 15 minutes, and nothing has been acknowledged

      - alert: LeveretMessagesComeBack
        expr: |
          rate(rabbitmq_queue_messages_redelivered_total[5m]) > 1
          and rate(rabbitmq_queue_messages_redelivered_total[5m]) > 10 * rate(rabbitmq_queue_messages_acked_total[5m])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Messages of {{ $labels.queue }} are delivered again and again

      - alert: LeveretMessagesParked
        expr: leveret_queue_messages_parked > 0
        labels: { severity: warning }
        annotations:
          summary: Messages of {{ $labels.queue }} have reached the delivery limit, and wait for an operator

      # Unroutable, expired and duplicate messages are routine: a Celery worker makes the first two at each start.
      - alert: LeveretMessagesDropped
        expr: increase(leveret_messages_dropped_total{reason!~"unroutable|expired|queue_expired|duplicate"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Messages in vhost {{ $labels.vhost }} were dropped as {{ $labels.reason }}

      - alert: LeveretLinkDown
        expr: leveret_link_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The link {{ $labels.link }} moves no messages
