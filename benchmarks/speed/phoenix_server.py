"""Starts Arize Phoenix, under its own Python, with its gRPC receiver off."""

from phoenix.server.grpc_server import GrpcServer  # type: ignore[import-not-found]
from phoenix.server.main import main  # type: ignore[import-not-found]


async def _stay_closed(_: object) -> None:
    """It would listen on every interface, whatever PHOENIX_HOST says, and no setting closes it."""


if __name__ == "__main__":
    GrpcServer.__aenter__ = _stay_closed
    main()
