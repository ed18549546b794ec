repo:
  namespace: kroof
  api: v2.0
