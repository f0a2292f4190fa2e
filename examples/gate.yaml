# resource-consumer plan examples/gate.yaml -f examples/chart
period: 2s
steps:
  - name: a quiet hour needs one pod
    cpu: 30m
    expect: {replicas: 1, hold: 10s}
  - name: the usual peak needs three
    cpu: 130m
    expect: {replicas: 3, within: 90s}
