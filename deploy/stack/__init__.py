"""Real Kafka, Prometheus and Alertmanager as local processes, for `make stack`, tests and benchmarks."""

from deploy.stack.kafka import KafkaCluster, SaslSsl
from deploy.stack.process import Process, StartError, free_port
from deploy.stack.service import Service
from deploy.stack.tools import MissingToolError, kafka_classpath, tool

__all__ = [
    "KafkaCluster",
    "MissingToolError",
    "Process",
    "SaslSsl",
    "Service",
    "StartError",
    "free_port",
    "kafka_classpath",
    "tool",
]
