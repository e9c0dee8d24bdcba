"""The entry point of a workspace's Prefect server, which runs as a child process.

The server stops when its standard input closes. That happens however the parent exits, so even SIGKILL
leaves no process behind.
"""

import asyncio
import gc
import os
import socket
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from sematopic.workspace.files import build_sqlite_url, ensure_database

LOOPBACK_HOST = "127.0.0.1"
DATABASE_FILE = "prefect.db"
_SHUTDOWN_TIMEOUT_SECONDS = 10


def _build_database_url(path: Path) -> str:
    return build_sqlite_url(path, "sqlite+aiosqlite")


def _migrate_database(path: Path) -> None:
    subprocess.run(
        [sys.executable, "-P", "-m", "prefect", "server", "database", "upgrade", "--yes"],
        env=os.environ | {"PREFECT_SERVER_DATABASE_CONNECTION_URL": _build_database_url(path)},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        check=True,
    )


def _serve_api(home: Path, role: str, host: str, port: int) -> None:
    """Serve the API, and print its URL once it accepts requests. `role` is `run`, `schedule` or `ui`."""
    listener = socket.create_server((host, port))
    origin = f"http://{LOOPBACK_HOST}:{listener.getsockname()[1]}"
    database_path, version_path = home / DATABASE_FILE, home / "migrated-version"
    prefect_version = version("prefect")
    # Checking the schema loads every migration script, so it is done once per version of Prefect.
    is_migrated = version_path.exists() and version_path.read_bytes() == prefect_version.encode()
    os.environ.update(
        PREFECT_API_URL=f"{origin}/api",
        PREFECT_HOME=str(home),
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=origin,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=_build_database_url(database_path),
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START=str(not is_migrated),
        PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        # The UI reads task runs and their states. Their events would triple the database's growth.
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED="false",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="500",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL="1",
        PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED="false",
        # A relative URL works under any host name and port: localhost, a tunnel or a published port.
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_ENABLED=str(role == "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(home / "ui"),
    )
    gc.disable()  # Garbage collection would take a third of the start-up time.
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    ensure_database(database_path, "prefect", _migrate_database)
    app = create_app(ephemeral=role == "run", webserver_only=role == "ui")
    if host == LOOPBACK_HOST:  # A web page can resolve its own domain to 127.0.0.1.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK_HOST, "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True
        threading.Event().wait(_SHUTDOWN_TIMEOUT_SECONDS)
        os._exit(1)

    async def run_server() -> None:
        server_task = asyncio.create_task(server.serve([listener]))
        while not (server.started or server_task.done()):
            await asyncio.sleep(0.01)
        gc.freeze()
        gc.enable()
        if server.started:
            if not is_migrated:
                version_path.write_bytes(prefect_version.encode())
            print(f"{origin}/api", flush=True)
        await server_task

    threading.Thread(target=stop_with_parent, daemon=True).start()
    asyncio.run(run_server())
    os._exit(0)  # The database is closed, so the parent need not wait for the interpreter's shutdown.


if __name__ == "__main__":
    _serve_api(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4]))
