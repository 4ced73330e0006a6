"""The policy: top-level keys apply to every system, and `systems` overrides them."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import orjson
from pydantic import Field, ValidationError, field_validator, model_validator

from driftline.errors import DriftlineError
from driftline.events.policy.anchor import AnchorSettings
from driftline.events.policy.budget import BudgetSettings
from driftline.events.policy.closure import ClosureSettings
from driftline.events.policy.contract import BeliefFields, LabelsContract, schema_validator
from driftline.events.policy.corridor import CorridorSpec
from driftline.events.policy.hang import HangSettings
from driftline.events.policy.lifecycle import LifecycleSettings
from driftline.events.policy.loops import LoopSettings
from driftline.events.policy.mistakes import explain_mistakes
from driftline.events.policy.privacy import PrivacySettings
from driftline.events.policy.risk import RiskModel
from driftline.events.policy.rules import MAX_RULES, Rule, check_rules
from driftline.events.policy.section import Section
from driftline.events.policy.trajectory import TrajectorySettings
from driftline.events.prices import PriceList, Rates

POLICY_VERSION = 1
# The log records the policy in one record.
MAX_POLICY_BYTES = 500_000


class PolicyError(DriftlineError):
    pass


class SystemPolicy(Section):
    """The policy as it applies to one system."""

    severity: dict[str, Literal["critical", "warning", "off"]] = Field(
        default={}, description="By kind of finding, in place of its default."
    )
    contract: Literal["auto", "belief", "json_schema", "labels", "none"] = "auto"
    json_schema: dict[str, Any] | None = None
    labels: LabelsContract | None = None
    evidence_pool: frozenset[str] | None = None
    max_evidence: int | None = Field(default=None, ge=1)
    key_order: bool | list[str] = False
    objective: Literal["parse_only", "logic_only", "strict_structural", "composite"] = "parse_only"
    belief_fields: BeliefFields = BeliefFields()
    confidence_scale: float | None = Field(default=None, gt=0, description="The value that means certainty.")
    closure_rule: Literal["sustained", "calibrated", "streak"] = "sustained"
    closure: ClosureSettings = ClosureSettings()
    trajectory: TrajectorySettings = TrajectorySettings()
    loops: LoopSettings = LoopSettings()
    hang: HangSettings = HangSettings()
    budget: BudgetSettings = BudgetSettings()
    corridor: CorridorSpec | None = Field(
        default=None, description="Only with this key is a breach a finding."
    )
    rules: tuple[Rule, ...] = Field(default=(), max_length=MAX_RULES)
    risk: RiskModel | None = Field(default=None, description="Set by --risk.")
    anchor: AnchorSettings = AnchorSettings()
    privacy: PrivacySettings = PrivacySettings()
    lifecycle: LifecycleSettings = LifecycleSettings()

    @field_validator("severity", mode="before")
    @classmethod
    def _check_kinds(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        from driftline.observer.state import KINDS

        if unknown := given.keys() - KINDS.keys():
            raise ValueError(f"{min(unknown)!r} is no kind of finding; they are {', '.join(sorted(KINDS))}")
        # Other tools' YAML turns a bare `off` into false.
        return {kind: "off" if level is False else level for kind, level in given.items()}

    @field_validator("json_schema")
    @classmethod
    def _check_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is not None:
            schema_validator(schema)
        return schema

    @model_validator(mode="after")
    def _contract_has_its_terms(self) -> Self:
        if self.contract in ("json_schema", "labels") and getattr(self, self.contract) is None:
            raise ValueError(f"contract: {self.contract} needs a `{self.contract}` key beside it")
        return self

    @model_validator(mode="after")
    def _has_the_text_that_it_reads(self) -> Self:
        check_rules(self.rules, self.privacy.keep_text)
        if self.risk is not None and self.risk.words and not self.privacy.keep_text:
            raise ValueError("risk: the model reads text, which keep_text hides; learn with this --policy")
        return self

    @cached_property
    def output_validator(self) -> Any:
        return schema_validator(self.json_schema or {})

    @cached_property
    def opts_in(self) -> bool:
        """It has rules, a risk model or a budget, or derives the anchor's observables."""
        return bool(self.rules or self.risk is not None or self.budget.active or self.anchor.derive)

    @cached_property
    def price_list(self) -> PriceList:
        """A Policy puts its own here, which all its systems share."""
        return PriceList()

    def rates(self, model: str) -> Rates | None:
        own = self.budget.prices.get(model)
        return self.price_list.rates(model) if own is None else own.rates


class Policy:
    """Made from the mapping that a policy file holds. Raises PolicyError, which names the key."""

    def __init__(self, document: Mapping[str, Any] | None = None, prices: PriceList | None = None) -> None:
        try:
            encoded = orjson.dumps(
                dict(document or {}), option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS
            )
        except orjson.JSONEncodeError as error:
            raise PolicyError(f"a policy holds only text, numbers, lists and mappings: {error}") from None
        if len(encoded) > MAX_POLICY_BYTES:
            raise PolicyError(f"the policy is larger than {MAX_POLICY_BYTES:,} bytes")
        self.document: dict[str, Any] = orjson.loads(encoded)
        self.digest = hashlib.sha256(encoded).hexdigest()[:12]

        shared = dict(self.document)
        if shared.pop("version", POLICY_VERSION) != POLICY_VERSION:
            raise PolicyError(f"version: this release reads policies of version {POLICY_VERSION}")
        systems = shared.pop("systems", None) or {}
        if not isinstance(systems, dict):
            raise PolicyError("systems: must map each system's name to its keys")
        shared = _with_flat_contract(shared)
        self.default = _validate(shared, "")
        self.systems: dict[str, SystemPolicy] = {}
        for name, own in systems.items():
            if not isinstance(own, dict | None):
                raise PolicyError(f"systems.{name}: must be a mapping of policy keys")
            self.systems[name] = _validate(_merge(shared, _with_flat_contract(own or {})), f"systems.{name}.")
        self.prices = prices or PriceList()
        for rules in (self.default, *self.systems.values()):
            vars(rules)["price_list"] = self.prices

    def for_system(self, system: str) -> SystemPolicy:
        return self.systems.get(system, self.default)


def _validate(keys: dict[str, Any], prefix: str) -> SystemPolicy:
    try:
        return SystemPolicy.model_validate(keys)
    except ValidationError as error:
        raise PolicyError(explain_mistakes(error, SystemPolicy, prefix)) from None


def _with_flat_contract(keys: dict[str, Any]) -> dict[str, Any]:
    """`contract: {labels: TERMS}` is another way to write `contract: labels` beside `labels: TERMS`."""
    contract = keys.get("contract")
    if not isinstance(contract, dict):
        return keys
    if "allowed_labels" in contract:
        contract = {"labels": contract}
    if len(contract) != 1:
        return keys
    ((kind, terms),) = contract.items()
    if kind in ("json_schema", "labels"):
        return {**keys, "contract": kind, kind: terms}
    return {**keys, "contract": kind, **terms} if isinstance(terms, dict) else keys


def _merge(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = dict(shared)
    for key, value in own.items():
        # Half of one schema or rubric and half of another would mean neither.
        mergeable = key not in ("json_schema", "rubric") and isinstance(value, dict)
        merged[key] = _merge(shared[key], value) if mergeable and isinstance(shared.get(key), dict) else value
    return merged
