"""`naively serve`."""

from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import ModelFile
from naively.errors import import_extra

Host = Annotated[
    str,
    typer.Option(
        "--host", metavar="ADDRESS", help="Listen here. 0.0.0.0 lets in anyone who can reach this machine."
    ),
]
Port = Annotated[int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")]


def command(model_file: ModelFile, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Answer over HTTP, at POST /predict, and take up the model file whenever it is saved again.

    Example: naively serve churn.nb --port 8000
    """
    for package in "fastapi", "uvicorn":
        import_extra(package, "serve")
    from naively.serve.app import serve

    serve(model_file, host, port, say)
