version: 1
cases:
  - id: large-refund
    prompt: Order A-1042 arrived broken. Please refund it.
