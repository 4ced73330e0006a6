version: 1
lifecycle:
  # The stored runs must still be live, and their findings open, whenever this is opened.
  idle_after_s: 10000000000
  expire_after_s: 10000000000
systems:
  bounded:
    corridor: {max_steps: 3}
  hasty:
    lifecycle: {reorder_window_s: 0.1}
  patient:
    lifecycle: {reorder_window_s: 3600}
  masked:
    privacy: {redact: [emails]}
  private:
    privacy: {keep_text: false}
