apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: leveret
spec:
  replicas: 3
  # The data is in the database. A node's folder holds only the socket for leveretctl.
  volumeClaimTemplates: []
  template:
    spec:
      volumes:
        - { name: data, emptyDir: {} }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: leveret
      containers:
        - name: leveret
          env:
            - name: LEVERET_STORE
              valueFrom: { secretKeyRef: { name: leveret, key: store } }
            - name: LEVERET_ADVERTISE
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            # A pod keeps its name but not its address, and vhosts return to the node of the same name.
            - name: RABBITMQ_NODENAME
              value: leveret@$(POD_NAME)
