"""Users and their rights, on a KafkaCluster that has a SASL listener."""

import base64
import json
import time
from dataclasses import dataclass
from pathlib import Path

from aiokafka.protocol.admin import CreateAclsRequest, DeleteAclsRequest

from deploy.stack.kafka import SaslSsl
from driftline.log.admin import admin_client
from driftline.log.settings import KafkaSettings

_RESOURCES = {"topic": 2, "group": 3, "transactional id": 5}
_OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8, "DescribeConfigs": 10, "AlterConfigs": 11}


@dataclass(frozen=True)
class Acl:
    user: str
    operation: str
    resource: str
    name: str
    """With a * at its end, a prefix."""
    allow: bool = True

    @property
    def fields(self) -> tuple[object, ...]:
        resource = (_RESOURCES[self.resource], self.name.rstrip("*"), 4 if self.name.endswith("*") else 3)
        return *resource, f"User:{self.user}", "*", _OPERATIONS[self.operation], 3 if self.allow else 2


def unsigned_token(user: str) -> str:
    """One that the SASL listener of a KafkaCluster takes."""
    parts = ({"alg": "none"}, {"sub": user, "iat": time.time() - 5, "exp": time.time() + 86_400})
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


def options_as(user: str, listener: SaslSsl, directory: Path) -> list[str]:
    """The command line's options that sign in as that user."""
    (path := directory / f"{user}.token").write_text(unsigned_token(user) + "\n")
    secure = ["--kafka-ca", str(listener.ca_file), "--kafka-sasl-mechanism", "OAUTHBEARER"]
    return ["--kafka", listener.address, *secure, "--kafka-token-file", str(path)]


async def set_acls(address: str, *acls: Acl, remove: bool = False) -> None:
    async with admin_client(KafkaSettings(address)) as admin:
        for acl in acls:
            reply = await admin._send_request(
                (DeleteAclsRequest if remove else CreateAclsRequest)(*acl.fields)
            )
            ((error, message, *_),) = reply.filter_responses if remove else reply.creation_responses
            if error:
                raise RuntimeError(f"{acl}: {message}")
