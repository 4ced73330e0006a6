"""Apache Kafka in KRaft mode on loopback ports."""

import base64
import subprocess
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from deploy.stack.process import LOOPBACK, Process, StartError, free_port
from deploy.stack.tools import kafka_classpath, tool

_JVM = ("-Xms128m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.showDateTime=true")
_QUICK_START = "-XX:TieredStopAtLevel=1"
_STARTED = "Kafka Server started"
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class SaslSsl:
    """How to reach the SASL_SSL listener. The user may do anything, by PLAIN or either SCRAM mechanism.

    OAUTHBEARER takes any unsigned token, whose subject has only the rights that ACLs give it.
    """

    address: str
    ca_file: Path
    username: str = "driftline"
    password: str = "local-test-password"


class Broker(Process):
    """One node, both broker and controller, with `start`, `stop`, `kill`, `restart` and `signal`."""

    def __init__(self, java: list[str], directory: Path, port: int) -> None:
        self.directory = directory
        self.address = f"{LOOPBACK}:{port}"
        self.config = directory / "server.properties"
        self._earlier_starts = 0
        super().__init__(
            [*java, "kafka.Kafka", str(self.config)],
            directory / "kafka.log",
            lambda: self.log.count(_STARTED) > self._earlier_starts,
            timeout=180,
        )

    def start(self, *, wait: bool = True) -> Self:
        if not self.running:
            self._earlier_starts = self.log.count(_STARTED)
        return super().start(wait=wait)


class KafkaCluster:
    """Use as a context manager. `address` is the bootstrap list; `brokers[i]` controls one node.

    With three brokers, topics default to three replicas and two in sync, so any one can be lost.
    `quick_start=False` leaves the JVM's optimising compiler on, for benchmarks.
    """

    def __init__(
        self,
        directory: Path,
        brokers: int = 1,
        *,
        properties: Mapping[str, object] | None = None,
        sasl_ssl: bool = False,
        port: int | None = None,
        heap: str = "512m",
        quick_start: bool = True,
    ) -> None:
        self.directory = Path(directory).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self._java = [tool("java"), *_JVM, f"-Xmx{heap}", "-cp", kafka_classpath()]
        if quick_start:
            self._java.insert(1, _QUICK_START)
        self.brokers = [
            Broker(self._java, self.directory / f"broker-{node}", port + node if port else free_port())
            for node in range(brokers)
        ]
        self.address = ",".join(broker.address for broker in self.brokers)
        self._controllers = [f"{LOOPBACK}:{free_port()}" for _ in self.brokers]
        self._secure = [f"{LOOPBACK}:{free_port()}" for _ in self.brokers] if sasl_ssl else []
        self.sasl_ssl = SaslSsl(",".join(self._secure), self.directory / "ca.pem") if sasl_ssl else None
        shared = self._shared_properties() | self._security_properties()
        for node, broker in enumerate(self.brokers):
            settings = shared | self._node_properties(node) | dict(properties or {})
            broker.directory.mkdir(exist_ok=True)
            broker.config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def start(self) -> Self:
        try:
            self.format_storage()
            for broker in self.brokers:
                broker.start(wait=False)
            for broker in self.brokers:
                broker.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if len(self.brokers) > 1:
            self.kill()  # The last nodes have no quorum to hand over to, and would wait for one.
        else:
            self.brokers[0].stop()

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def format_storage(self) -> None:
        """Storage that is already formatted is kept."""
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
        if user := self.sasl_ssl:
            command += [f"--add-scram={m}=[name={user.username},password={user.password}]" for m in _SCRAM]
        for broker in self.brokers:
            if not (broker.directory / "data" / "meta.properties").exists():
                done = subprocess.run(
                    [*command, "--config", str(broker.config)], capture_output=True, text=True, check=False
                )
                if done.returncode:
                    raise StartError(f"Kafka could not format {broker.directory}:\n{done.stderr[-4000:]}")

    def _shared_properties(self) -> dict[str, object]:
        replicas = min(len(self.brokers), 3)
        in_sync = max(replicas - 1, 1)
        return {
            "process.roles": "broker,controller",
            "controller.quorum.voters": ",".join(f"{n}@{a}" for n, a in enumerate(self._controllers)),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "auto.create.topics.enable": "false",
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.num.partitions": 2,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": 2,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000 if replicas > 1 else 3000,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
            "log.index.size.max.bytes": 1024 * 1024,
            "num.network.threads": 2,
            "num.io.threads": 4,
        }

    def _node_properties(self, node: int) -> dict[str, object]:
        listeners = f"PLAINTEXT://{self.brokers[node].address}"
        if self._secure:
            listeners += f",SASL_SSL://{self._secure[node]}"
        return {
            "node.id": node,
            "log.dirs": self.brokers[node].directory / "data",
            "listeners": f"{listeners},CONTROLLER://{self._controllers[node]}",
            "advertised.listeners": listeners,
        }

    def _security_properties(self) -> dict[str, object]:
        if not (user := self.sasl_ssl):
            return {}
        import trustme  # Only in the dev extra, and only this listener needs it.
        from cryptography.hazmat.primitives import serialization as pem

        authority = trustme.CA()
        authority.cert_pem.write_to_path(user.ca_file)
        issued = authority.issue_cert(LOOPBACK, "localhost")
        # Kafka reads PEM keys only as PKCS #8.
        key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
        )
        keystore = self.directory / "broker.pem"
        keystore.write_bytes(key + issued.cert_chain_pems[0].bytes())
        security = "org.apache.kafka.common.security"
        plain = f'{security}.plain.PlainLoginModule required user_{user.username}="{user.password}";'
        oauth = f'{security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";'
        scram = f"{security}.scram.ScramLoginModule required;"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": ",".join(("PLAIN", "OAUTHBEARER", *_SCRAM)),
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": oauth,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{user.username}",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            **{f"listener.name.sasl_ssl.{m.lower()}.sasl.jaas.config": scram for m in _SCRAM},
        }
