"""Grants and removes rights on a broker that has an authorizer."""

from dataclasses import dataclass

from aiokafka.protocol.admin import CreateAclsRequest, DeleteAclsRequest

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


async def set_acls(address: str, *acls: Acl, remove: bool = False) -> None:
    async with admin_client(KafkaSettings(address)) as admin:
        for acl in acls:
            reply = await admin._send_request(
                (DeleteAclsRequest if remove else CreateAclsRequest)(*acl.fields)
            )
            ((error, message, *_),) = reply.filter_responses if remove else reply.creation_responses
            if error:
                raise RuntimeError(f"{acl}: {message}")
