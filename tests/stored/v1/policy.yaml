version: 1
objective: composite
corridor: {max_steps: 15}
lifecycle:
  # The stored runs must still be live whenever this is opened.
  idle_after_s: 10000000000
  expire_after_s: 10000000000
systems:
  traced:
    lifecycle: {reorder_window_s: 0.1}
  beliefs:
    lifecycle: {reorder_window_s: 3600}
