"""What `status` and `scale` share: finding a run's desk, here or on a cluster."""

import argparse
import os
from typing import TYPE_CHECKING

from deploy.commands.options import place

if TYPE_CHECKING:
    from deploy.watch.status import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", type=place, metavar="RUN", help="The run directory, as the run was given it."
    )
    parser.add_argument(
        "--address",
        type=place,
        metavar="URL",
        help="Ray's dashboard, for a run on a cluster; by default RAY_API_SERVER_ADDRESS.",
    )


def visit(arguments: argparse.Namespace, actors: int | None = None) -> Status:
    from common.storage import Folder, local_path

    address = arguments.address
    if address is None and not local_path(arguments.run).exists():
        known = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
        address = next((value for value in known if value.startswith("http")), None)
    if address is not None:
        from deploy.on_ray.errand import send

        return send(address if "://" in address else f"http://{address}", arguments.run, actors)

    from deploy.watch.desk import Desk

    desk = Desk(Folder.at(arguments.run))
    return desk.status() if actors is None else desk.scale(actors)
