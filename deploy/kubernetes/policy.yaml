# See docs/policy.md. An empty mapping takes every default.
{}
