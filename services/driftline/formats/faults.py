"""A bug that one turn or span triggers must not cost the rest of its batch."""

BUGS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
