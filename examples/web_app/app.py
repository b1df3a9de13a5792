"""A site that chooses a banner for each visitor. Run it with several workers:

    KERNELBANDITS_URL=http://localhost:8000 SITE_FOLDER=site uvicorn app:app --workers 4 --port 8080

No request waits for the study's server. Each worker chooses by its own copy of the policy, and appends its decisions
and its clicks to a file of its own, which `ship.py` sends to the server.
"""

import json
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import kernelbandits as kb

FOLDER = Path(os.environ["SITE_FOLDER"])

# The token is in KERNELBANDITS_TOKEN. With the cache, a worker can also start while the server is away.
policy = kb.PolicyClient(os.environ["KERNELBANDITS_URL"], floor=0.03, interval=1, cache=FOLDER / "policy.kb")
log = (FOLDER / f"{uuid.uuid4()}.jsonl").open("a", buffering=1)


def record(**row):
    log.write(json.dumps(row | {"time": datetime.now(UTC).isoformat()}) + "\n")


async def banner(request):
    context = {"age": float(request.query_params["age"]), "country": request.query_params["country"]}
    decision = policy.choose(context)  # with a random key; a request's own id would do as well
    record(key=decision.key, probability=decision.probability, **decision.params, **context)
    return JSONResponse(decision._asdict() | {"worker": os.getpid()})


async def click(request):
    record(key=request.path_params["key"].hex, reward=1)
    return Response(status_code=204)


app = Starlette(routes=[Route("/banner", banner), Route("/click/{key:uuid}", click, methods=["POST"])])
