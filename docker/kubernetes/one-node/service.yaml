apiVersion: v1
kind: Service
metadata:
  name: leveret
spec:
  selector:
    app.kubernetes.io/name: leveret
  ports:
    - { name: amqp, port: 5672, targetPort: amqp }
    - { name: management, port: 15672, targetPort: management }
    - { name: metrics, port: 15692, targetPort: metrics }
