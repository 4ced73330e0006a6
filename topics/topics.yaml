# Every topic that driftline uses. A name is the prefix (`driftline` by default), a dot and the key below.
# `driftline topics apply` creates them, and the embedded log follows the same retention.
version: 1

# All topics have the same count, because a run's turns, state and outputs share a partition number.
# It bounds the number of workers and cannot change later: choose it with `topics apply --partitions`.
partitions: 12

# Fewer on a cluster with fewer brokers.
replicas: 3

# Some managed services refuse or ignore these, and nothing is lost without them.
tuning: [segment.ms, segment.bytes, min.cleanable.dirty.ratio, min.insync.replicas]

topics:
  turns:
    description: Every turn, and the controls that make a replay exact. Everything else derives from it.
    config:
      cleanup.policy: delete
      retention.ms: 15552000000 # 180 days, which is how far back an audit reaches
      # A producer's wrong clock must not expire a turn early or hide it from an audit by time.
      message.timestamp.type: LogAppendTime
  signals:
    description: One record for each turn folded.
    config:
      cleanup.policy: delete
      retention.ms: 15552000000
      message.timestamp.type: LogAppendTime
  findings:
    description: One record for each finding.
    config:
      cleanup.policy: delete
      retention.ms: 15552000000
      message.timestamp.type: LogAppendTime
  runs:
    description: The latest summary of each run, and where its turns lie.
    config:
      cleanup.policy: compact,delete
      retention.ms: 15552000000
      message.timestamp.type: LogAppendTime
      segment.ms: 3600000
      segment.bytes: 67108864
  dead-letters:
    description: Records that were not valid turns, with the reason.
    config:
      cleanup.policy: delete
      retention.ms: 1209600000 # 14 days
      message.timestamp.type: LogAppendTime
  policies:
    description: The policy and fold version in force on each partition, from which offset.
    config:
      cleanup.policy: delete
      retention.ms: -1
  state:
    description: The changelog of the run table.
    config:
      cleanup.policy: compact
      # Only closed segments are compacted, and a worker reads all of this topic when it takes over.
      segment.ms: 600000
      segment.bytes: 67108864
      min.cleanable.dirty.ratio: 0.2
      max.message.bytes: 2097152
  acts:
    description: Feedback, halts and outcomes, which may come long after their run has expired.
    config:
      cleanup.policy: delete
      retention.ms: 15552000000
      message.timestamp.type: LogAppendTime
  deliveries:
    description: How far each receiver of notifications has got through the findings.
    config:
      cleanup.policy: compact
      segment.ms: 3600000
