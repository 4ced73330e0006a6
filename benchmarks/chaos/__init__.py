"""`make chaos`: faults under load, and after each a check that nothing was lost or counted twice."""
